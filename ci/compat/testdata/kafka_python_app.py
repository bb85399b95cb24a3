"""An app on kafka-python."""

import sys

from kafka import KafkaConsumer, KafkaProducer
from kafka.errors import KafkaConnectionError

import app


def produce(broker, topic, records):
    producer = KafkaProducer(bootstrap_servers=broker)
    for answer in [producer.send(topic, key=key, value=value) for key, value in records]:
        answer.get()
    producer.close()


def consume(broker, topic, group):
    consumer = KafkaConsumer(topic, bootstrap_servers=broker, group_id=group, auto_offset_reset="earliest")
    while not app.leaving.is_set():
        try:
            app.show_polled(consumer.poll(timeout_ms=1000))
        except KafkaConnectionError as error:
            # poll raises this if it looks for the coordinator while the broker is down.
            print(repr(error), file=sys.stderr)
    consumer.close()


app.run(produce, consume, sys.argv[1:])
