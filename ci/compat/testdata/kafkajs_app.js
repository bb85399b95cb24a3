// An app on kafkajs. app_test.go describes its arguments.
const { once } = require('node:events')
const { readFileSync } = require('node:fs')
const { Kafka } = require('kafkajs')

// kafkajs logs to the console, and standard output is for records.
console.info = console.log = console.error

const [verb, broker, topic, last] = process.argv.slice(2)
const kafka = new Kafka({ brokers: [broker] })

async function produce(file) {
  const lines = readFileSync(file, 'utf8').trimEnd().split('\n')
  const messages = lines.map((line) => line.split('\t')).map(([key, value]) => ({ key, value }))
  const producer = kafka.producer()
  await producer.connect()
  await producer.send({ topic, messages })
  await producer.disconnect()
}

async function consume(groupId) {
  const leaving = once(process, 'SIGTERM')
  const consumer = kafka.consumer({ groupId })
  await consumer.connect()
  await consumer.subscribe({ topic, fromBeginning: true })
  await consumer.run({
    eachMessage: async ({ partition, message: m }) => {
      process.stdout.write([partition, m.offset, m.timestamp, m.key, m.value ?? 'NULL'].join('\t') + '\n')
    },
  })
  await leaving
  await consumer.disconnect()
  // After a refused connection kafkajs can forget a socket, which would keep Node.js running.
  process.exit()
}

const run = verb === 'produce' ? produce : consume
run(last)
