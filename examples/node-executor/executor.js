// A Holdgate executor in JavaScript. docs/executors.md describes the protocol.
// It runs one tool, `note.append`, which adds a line to a file.
//
//   HOLDGATE_KAFKA=127.0.0.1:9092 HOLDGATE_KEYS=keys node executor.js notes.txt

import { createHash, randomUUID } from 'node:crypto'
import { appendFile, readFile } from 'node:fs/promises'
import { Consumer, Producer, stringDeserializers, stringSerializers } from '@platformatic/kafka'
import canonicalize from 'canonicalize'
import { SignJWT, createLocalJWKSet, importJWK, jwtVerify } from 'jose'

const NAME = 'notes'
const TOOL = 'note.append'
const GO_AHEAD_LIFE_MS = 15_000
const { HOLDGATE_KAFKA: kafka, HOLDGATE_KEYS: keys, HOLDGATE_PREFIX: prefix = 'actions' } = process.env

async function appendNote ({ text }) {
  await appendFile(process.argv[2], `${JSON.stringify(text)}\n`)
  return { characters: text.length }
}

const readKeys = async path => JSON.parse(await readFile(`${keys}/${path}.json`, 'utf8'))
const grantKeys = createLocalJWKSet(await readKeys('public/grant'))
const ownJwk = (await readKeys(`private/executor.${NAME}`)).keys.findLast(key => key.nbf <= Date.now() / 1000)
const ownKey = await importJWK(ownJwk, 'EdDSA')

async function verify (token, typ) {
  const checks = { typ, algorithms: ['EdDSA'], issuer: prefix, audience: NAME }
  return (await jwtVerify(token, grantKeys, checks)).payload
}

async function verifiedGrant (allowed) {
  const grant = await verify(allowed.grant, 'holdgate-grant+jwt')
  const { tenant, principal, tool, resources } = allowed
  const call = canonicalize({ tenant, principal, tool, arguments: allowed.arguments, resources })
  if (grant.digest !== createHash('sha256').update(call).digest('hex') || grant.action !== allowed.id) {
    throw new Error('the call differs from the one that was granted')
  }
  return grant
}

const connection = { clientId: NAME, bootstrapBrokers: kafka.split(',') }
const producer = new Producer({ ...connection, serializers: stringSerializers })

async function send ({ tenant, principal, id, sealed }, update) {
  const signed = await new SignJWT({ aud: prefix, key: { tenant, principal, id }, update })
    .setProtectedHeader({ alg: 'EdDSA', typ: 'holdgate-update+jwt', kid: ownJwk.kid })
    .sign(ownKey)
  const value = JSON.stringify(update.kind === 'claim' ? { signed, sealed } : { signed })
  await producer.send({ messages: [{ topic: `${prefix}.updates`, value }] })
}

// Nonces live only here. After a crash, nothing can use a go-ahead that was meant for this process.
const awaitingReply = new Map()

async function carryOut (allowed) {
  const grant = await verifiedGrant(allowed)
  const nonce = randomUUID()
  const claimedAt = performance.now()
  const replied = new Promise(resolve => awaitingReply.set(nonce, resolve))
  await send(allowed, { kind: 'claim', grant_id: grant.jti, nonce })
  const reply = await replied
  awaitingReply.delete(nonce)
  if (reply.refused === 'claim_stale') return carryOut(allowed)
  if (!reply.go_ahead) return

  const report = { kind: 'report', grant_id: grant.jti, claim: nonce }
  if (performance.now() - claimedAt > GO_AHEAD_LIFE_MS) return send(allowed, { ...report, outcome: 'not_run' })
  const goAhead = await verify(reply.go_ahead, 'holdgate-go-ahead+jwt')
  if (goAhead.nonce !== nonce || goAhead.digest !== grant.digest) throw new Error('the go-ahead answers another claim')

  const outcome = await appendNote(allowed.arguments).then(
    result => ({ outcome: 'executed', result }),
    () => ({ outcome: 'unknown' })
  )
  await send(allowed, { ...report, ...outcome })
}

async function each (stream, handle) {
  for await (const { value } of stream) {
    Promise.resolve(value).then(JSON.parse).then(handle).catch(error => console.error(error.message))
  }
}

// This client reads committed records only unless told otherwise. Many do not.
const reader = groupId => new Consumer({ ...connection, groupId, deserializers: stringDeserializers, maxWaitTime: 100 })
const group = `${prefix}.executor.${NAME}`

// Replies come on the status topic, so its end is noted before the first claim is made.
const topic = `${prefix}.status`
const statusReader = reader(`${group}.${randomUUID()}`)
const ends = (await statusReader.listOffsets({ topics: [topic] })).get(topic)
const offsets = ends.map((offset, partition) => ({ topic, partition, offset }))
const statuses = await statusReader.consume({ topics: [topic], mode: 'manual', offsets, autocommit: false })
const grants = await reader(group).consume({ topics: [`${prefix}.allowed`], mode: 'committed', fallbackMode: 'earliest' })

await Promise.all([
  each(statuses, ({ reply }) => awaitingReply.get(reply?.nonce)?.(reply)),
  each(grants, allowed => allowed.tool === TOOL && carryOut(allowed))
])
