"""An app on kafka-python."""

import sys

from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaConnectionError

import app


def produce(broker, topic, records):
    producer = KafkaProducer(**app.connection(broker))
    for answer in [producer.send(topic, key=key, value=value) for key, value in records]:
        answer.get()
    producer.close()


def transact(broker, topic, name, plan):
    producer = KafkaProducer(**app.connection(broker), transactional_id=name)
    producer.init_transactions()
    for number, records, commit in plan:
        producer.begin_transaction()
        for answer in [producer.send(topic, key=key, value=value) for key, value in records]:
            answer.get()
        producer.send_offsets_to_transaction({TopicPartition(topic, 0): OffsetAndMetadata(number, "", -1)}, name)
        (producer.commit_transaction if commit else producer.abort_transaction)()
    producer.close()


def consume(broker, topic, group, isolation):
    consumer = KafkaConsumer(topic, **app.connection(broker), group_id=group, auto_offset_reset="earliest", **isolation)
    while not app.leaving.is_set():
        try:
            app.show_polled(consumer.poll(timeout_ms=1000))
        except KafkaConnectionError as error:
            # poll raises this if it looks for the coordinator while the broker is down.
            print(repr(error), file=sys.stderr)
    consumer.close()


app.run(produce, consume, transact, sys.argv[1:])
