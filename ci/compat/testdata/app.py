"""What the Python apps share. app_test.go describes their arguments."""

import signal
import sys
import threading

leaving = threading.Event()


def run(produce, consume, args):
    verb, broker, topic, last = args
    if verb == "produce":
        with open(last, "rb") as lines:
            produce(broker, topic, [line.rstrip(b"\n").split(b"\t") for line in lines])
    else:
        signal.signal(signal.SIGTERM, lambda *_: leaving.set())
        consume(broker, topic, last)


def show(partition, offset, timestamp, key, value):
    value = b"NULL" if value is None else value
    sys.stdout.buffer.write(b"%d\t%d\t%d\t%s\t%s\n" % (partition, offset, timestamp, key, value))
    sys.stdout.buffer.flush()


def show_polled(partitions):
    for records in partitions.values():
        for r in records:
            show(r.partition, r.offset, r.timestamp, r.key, r.value)
