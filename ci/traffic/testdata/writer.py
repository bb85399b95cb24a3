"""A producer on librdkafka, as producers.go describes. Its arguments are the brokers and enable.idempotence."""

import functools
import sys
import threading

from confluent_kafka import OFFSET_INVALID, Producer

producer = Producer({"bootstrap.servers": sys.argv[1], "enable.idempotence": sys.argv[2]})


def answer(label, error, message):
    offset = message.offset()
    print(*label, error or (OFFSET_INVALID if offset is None else offset), flush=True)


def serve_answers():
    while True:
        producer.poll(0.005)


threading.Thread(target=serve_answers, daemon=True).start()
for line in sys.stdin:
    *label, value = line.removesuffix("\n").split(" ", 3)
    producer.produce(label[0], value, partition=int(label[1]), on_delivery=functools.partial(answer, label))
