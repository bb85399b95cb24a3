"""An app on confluent-kafka. Its first argument is the group protocol."""

import sys

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

import app


def produce(broker, topic, records):
    producer = Producer({**app.login, "bootstrap.servers": broker})
    for key, value in records:
        producer.produce(topic, value, key, on_delivery=delivered)
        producer.poll(0)
    producer.flush()


def delivered(error, _):
    if error:
        raise KafkaException(error)


def transact(broker, topic, name, plan):
    producer = Producer({**app.login, "bootstrap.servers": broker, "transactional.id": name})
    consumer = Consumer({**app.login, "bootstrap.servers": broker, "group.id": name})
    producer.init_transactions()
    for number, records, commit in plan:
        producer.begin_transaction()
        for key, value in records:
            producer.produce(topic, value, key, on_delivery=delivered)
        producer.flush()
        producer.send_offsets_to_transaction([TopicPartition(topic, 0, number)], consumer.consumer_group_metadata())
        (producer.commit_transaction if commit else producer.abort_transaction)()
    consumer.close()


def consume(broker, topic, group, _):
    # librdkafka's default is read_committed.
    consumer = Consumer({
        **app.login,
        "bootstrap.servers": broker,
        "group.id": group,
        "group.protocol": sys.argv[1],
        "auto.offset.reset": "earliest",
    })
    consumer.subscribe([topic])
    while not app.leaving.is_set():
        m = consumer.poll(0.1)
        if m is None:
            continue
        if m.error():
            raise KafkaException(m.error())
        app.show(m.partition(), m.offset(), m.timestamp()[1], m.key(), m.value())
    consumer.close()


app.run(produce, consume, transact, sys.argv[2:])
