"""An app on aiokafka."""

import asyncio
import sys

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

import app


async def produce(broker, topic, records):
    async with AIOKafkaProducer(**app.connection(broker)) as producer:
        await asyncio.gather(*[await producer.send(topic, key=key, value=value) for key, value in records])


async def transact(broker, topic, name, plan):
    async with AIOKafkaProducer(**app.connection(broker), transactional_id=name) as producer:
        for number, records, commit in plan:
            await producer.begin_transaction()
            await asyncio.gather(*[await producer.send(topic, key=key, value=value) for key, value in records])
            await producer.send_offsets_to_transaction({TopicPartition(topic, 0): number}, name)
            await (producer.commit_transaction() if commit else producer.abort_transaction())


async def consume(broker, topic, group, isolation):
    async with AIOKafkaConsumer(topic, **app.connection(broker), group_id=group, auto_offset_reset="earliest", **isolation) as consumer:
        while not app.leaving.is_set():
            app.show_polled(await consumer.getmany(timeout_ms=100))


def blocking(verb):
    return lambda *args: asyncio.run(verb(*args))


app.run(blocking(produce), blocking(consume), blocking(transact), sys.argv[1:])
