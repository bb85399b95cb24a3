"""What the Python apps share. app_test.go describes their arguments."""

import os
import signal
import ssl
import sys
import threading

leaving = threading.Event()

with open(os.environ["LOGIN"]) as properties:
    login = dict(line.rstrip("\n").split("=", 1) for line in properties)


def connection(broker):
    """The arguments by which kafka-python and aiokafka connect and log in."""
    if not login:
        return {"bootstrap_servers": broker}
    return {
        "bootstrap_servers": broker,
        "security_protocol": login["security.protocol"],
        "ssl_context": ssl.create_default_context(cafile=login["ssl.ca.location"]),
        "sasl_mechanism": login["sasl.mechanism"],
        "sasl_plain_username": login["sasl.username"],
        "sasl_plain_password": login["sasl.password"],
    }


def run(produce, consume, transact, args):
    verb, broker, topic, *rest = args
    if verb == "produce":
        produce(broker, topic, read(rest[0]))
    elif verb == "transact":
        transact(broker, topic, rest[1], transactions(read(rest[0])))
    else:
        signal.signal(signal.SIGTERM, lambda *_: leaving.set())
        consume(broker, topic, rest[0], {} if rest[1] == "default" else {"isolation_level": rest[1]})


def read(path):
    with open(path, "rb") as lines:
        yield from (line.rstrip(b"\n").split(b"\t") for line in lines)


def transactions(lines):
    """Yields each one's number, its records and whether to commit."""
    number, records = 1, []
    for fields in lines:
        if len(fields) == 2:
            records.append(fields)
        else:
            yield number, records, fields == [b"commit"]
            number, records = number + 1, []


def show(partition, offset, timestamp, key, value):
    value = b"NULL" if value is None else value
    sys.stdout.buffer.write(b"%d\t%d\t%d\t%s\t%s\n" % (partition, offset, timestamp, key, value))
    sys.stdout.buffer.flush()


def show_polled(partitions):
    for records in partitions.values():
        for r in records:
            show(r.partition, r.offset, r.timestamp, r.key, r.value)
