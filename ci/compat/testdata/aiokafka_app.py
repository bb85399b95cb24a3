"""An app on aiokafka."""

import asyncio
import sys

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

import app


async def produce(broker, topic, records):
    async with AIOKafkaProducer(bootstrap_servers=broker) as producer:
        await asyncio.gather(*[await producer.send(topic, key=key, value=value) for key, value in records])


async def consume(broker, topic, group):
    async with AIOKafkaConsumer(topic, bootstrap_servers=broker, group_id=group, auto_offset_reset="earliest") as consumer:
        while not app.leaving.is_set():
            app.show_polled(await consumer.getmany(timeout_ms=100))


app.run(lambda *args: asyncio.run(produce(*args)), lambda *args: asyncio.run(consume(*args)), sys.argv[1:])
