// An app on kafkajs. app_test.go describes its arguments.
const { once } = require('node:events')
const { readFileSync } = require('node:fs')
const { Kafka } = require('kafkajs')

// kafkajs logs to the console, and standard output is for records.
console.info = console.log = console.error

const [verb, broker, topic, ...rest] = process.argv.slice(2)
const kafka = new Kafka({ brokers: [broker], ...security() })

function security() {
  const login = Object.fromEntries([...readFileSync(process.env.LOGIN, 'utf8').matchAll(/^(.*?)=(.*)$/gm)].map((m) => m.slice(1)))
  return login['sasl.mechanism'] && {
    ssl: { ca: readFileSync(login['ssl.ca.location']) },
    sasl: { mechanism: login['sasl.mechanism'], username: login['sasl.username'], password: login['sasl.password'] },
  }
}

function read(file) {
  const lines = readFileSync(file, 'utf8').trimEnd().split('\n')
  return lines.map((line) => line.split('\t')).map(([key, value]) => ({ key, value }))
}

async function produce(file) {
  const producer = kafka.producer()
  await producer.connect()
  await producer.send({ topic, messages: read(file) })
  await producer.disconnect()
}

async function transact(file, transactionalId) {
  const producer = kafka.producer({ transactionalId, idempotent: true, maxInFlightRequests: 1 })
  await producer.connect()
  let number = 0
  const messages = []
  for (const line of read(file)) {
    if (line.value !== undefined) {
      messages.push(line)
      continue
    }
    const transaction = await producer.transaction()
    await transaction.send({ topic, messages: messages.splice(0) })
    const partitions = [{ partition: 0, offset: String(++number) }]
    await transaction.sendOffsets({ consumerGroupId: transactionalId, topics: [{ topic, partitions }] })
    await (line.key === 'commit' ? transaction.commit() : transaction.abort())
  }
  await producer.disconnect()
}

// kafkajs reads only what is committed by default.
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

const verbs = { produce, transact, consume }
verbs[verb](...rest)
