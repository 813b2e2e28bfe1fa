# Every stage in a container of its own, with one Kafka broker and a ClickHouse server.
# One machine and no TLS: a model to copy from, and docs/operations.md says what production adds.
#
#   GATE=/path/to/gate CLICKHOUSE_PASSWORD=... docker compose -f infra/compose.yaml up --build

name: holdgate

x-environment: &environment
  HOLDGATE_KAFKA: kafka:9092

x-gate: &gate
  type: bind
  source: ${GATE:?Set GATE to the gate's folder}
  target: /gate
  read_only: true

x-keys: &keys
  type: volume
  source: keys
  target: /keys
  read_only: true

x-warehouse: &warehouse
  HOLDGATE_CLICKHOUSE_URL: http://holdgate:${CLICKHOUSE_PASSWORD:?Choose one, of letters and digits}@clickhouse:8123/holdgate

x-stage: &stage
  image: holdgate
  pull_policy: never
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  stop_grace_period: 40s
  environment: *environment
  depends_on:
    setup: {condition: service_completed_successfully}

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_TRANSACTION_MAX_TIMEOUT_MS: 60000
      # With no replica, the disk is all that keeps an acknowledged write.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1
    volumes: [kafka:/var/lib/kafka/data]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:9092"]
      interval: 15s
      start_period: 60s

  clickhouse:
    image: clickhouse/clickhouse-server:26.12
    restart: unless-stopped
    environment:
      CLICKHOUSE_DB: holdgate
      CLICKHOUSE_USER: holdgate
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD}
    volumes: [clickhouse:/var/lib/clickhouse]

  # Makes the topics and the keys, and gives each part a folder with only the keys that it needs.
  setup:
    image: holdgate
    build: {context: .., dockerfile: infra/Dockerfile}
    environment:
      <<: *environment
      HOLDGATE_KEYS: /keys/all
    entrypoint: [sh, -ec]
    command:
      - |
        holdgate keys create /gate
        for part in enrich enforce record execute console api notify judge sign-in; do
          holdgate keys export $$part /keys/$$part
        done
        holdgate topics > /dev/null
    volumes: [*gate, keys:/keys]
    depends_on:
      kafka: {condition: service_healthy}

  enrich:
    <<: *stage
    command: [run, enrich, /gate]
    environment:
      <<: *environment
      TYPESAFE_API_KEY: ${TYPESAFE_API_KEY:-}
    volumes: [*gate, {<<: *keys, volume: {subpath: enrich}}]

  enforce:
    <<: *stage
    command: [run, enforce, /gate]
    volumes: [*gate, {<<: *keys, volume: {subpath: enforce}}]

  record:
    <<: *stage
    command: [run, record, /gate]
    environment:
      <<: [*environment, *warehouse]
    volumes: [*gate, {<<: *keys, volume: {subpath: record}}]

  execute:
    <<: *stage
    command: [run, execute, /gate]
    volumes: [*gate, {<<: *keys, volume: {subpath: execute}}]

  console:
    <<: *stage
    command: [run, console, /gate]
    environment:
      <<: [*environment, *warehouse]
      HOLDGATE_CONSOLE_URL: ${CONSOLE_URL:-http://127.0.0.1:8400}
      HOLDGATE_CONSOLE_OIDC_ISSUER: ${OIDC_ISSUER:-}
      HOLDGATE_CONSOLE_OIDC_CLIENT_ID: ${OIDC_CLIENT_ID:-}
      HOLDGATE_CONSOLE_OIDC_CLIENT_SECRET: ${OIDC_CLIENT_SECRET:-}
    ports: ["127.0.0.1:8400:8400"]
    volumes: [*gate, {<<: *keys, volume: {subpath: console}}]

  api:
    <<: *stage
    command: [run, api, /gate]
    ports: ["127.0.0.1:8401:8401"]
    volumes: [*gate, {<<: *keys, volume: {subpath: api}}]

  notify:
    <<: *stage
    command: [run, notify, /gate]
    volumes: [*gate, {<<: *keys, volume: {subpath: notify}}]

  judge:
    <<: *stage
    command: [run, judge, /gate]
    volumes: [*gate, {<<: *keys, volume: {subpath: judge}}]

volumes:
  kafka:
  clickhouse:
  keys:
