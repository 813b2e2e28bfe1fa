-- Inserts reach the disk before they are acknowledged, as their offsets are committed next.

-- Sorted by when the action began: its changes lie together, and new parts seldom overlap old
-- ones, which is what keeps FINAL cheap.
CREATE TABLE IF NOT EXISTS decision_log (
    time DateTime64(3, 'UTC') CODEC(Delta, LZ4),
    proposed_at DateTime64(3, 'UTC') CODEC(Delta, LZ4),
    position String,
    change UInt32,
    cause LowCardinality(String),
    id Nullable(String),
    tenant LowCardinality(Nullable(String)),
    principal Nullable(String),
    conversation String,
    tool LowCardinality(String),
    state LowCardinality(String),
    previous_state LowCardinality(String),
    reasons Array(LowCardinality(String)),
    detail String,
    gate_version LowCardinality(String),
    revision UInt32,
    digest String,
    resources Array(Tuple(source String, id String, version String)),
    request String,
    arguments String,
    actor String,
    note String,
    holds Array(Tuple(code String, role String)),
    approvals Map(String, Array(String)),
    owner LowCardinality(String),
    overdue Bool,
    expires_at Nullable(DateTime64(3, 'UTC')),
    hints Array(String),
    observed Map(LowCardinality(String), LowCardinality(String)),
    read_at Nullable(DateTime64(3, 'UTC')),
    policy_effect LowCardinality(String),
    policy_reasons Array(String),
    model LowCardinality(String),
    input_tokens UInt32,
    model_latency_ms UInt32,
    probabilities Map(LowCardinality(String), Map(LowCardinality(String), Float64)),
    unanswered Map(LowCardinality(String), LowCardinality(String)),
    answer_labels Map(LowCardinality(String), LowCardinality(String)),
    question_versions Map(LowCardinality(String), LowCardinality(String)),
    link_partition UInt32,
    link_sequence UInt64,
    precedence Int64 CODEC(Delta, LZ4),
    record String,
    INDEX by_id id TYPE bloom_filter(0.001) GRANULARITY 1,
    INDEX by_time time TYPE minmax GRANULARITY 1
)
ENGINE = ReplacingMergeTree(precedence)
PARTITION BY toMonday(proposed_at)
ORDER BY (proposed_at, position, change)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;

-- A rejection that repeats a decision's id is merged out of decision_log, but the chain needs it.
CREATE TABLE IF NOT EXISTS rejection_log (
    time DateTime64(3, 'UTC'),
    link_partition UInt32,
    link_sequence UInt64,
    record String
)
ENGINE = ReplacingMergeTree
PARTITION BY toYYYYMM(time)
ORDER BY (link_partition, link_sequence, time)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;

CREATE MATERIALIZED VIEW IF NOT EXISTS keep_rejections TO rejection_log AS
SELECT time, link_partition, link_sequence, record FROM decision_log WHERE state = 'rejected';

CREATE TABLE IF NOT EXISTS decision_intake (record String) ENGINE = Null;

CREATE MATERIALIZED VIEW IF NOT EXISTS extract_decisions TO decision_log AS $decision_columns;

-- One for every ten minutes is enough. They never expire: an old one shows which rows have.
CREATE TABLE IF NOT EXISTS checkpoint_log (
    partition UInt32,
    sequence UInt64,
    at_ms Int64,
    token String
)
ENGINE = ReplacingMergeTree(sequence)
ORDER BY (partition, intDiv(at_ms, 600000))
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;

-- The first answer from each observer stands.
CREATE TABLE IF NOT EXISTS observation_log (
    at_ms Int64,
    position String,
    tenant LowCardinality(String),
    tool LowCardinality(String),
    question LowCardinality(String),
    question_version LowCardinality(String),
    source LowCardinality(String),
    observer LowCardinality(String),
    label LowCardinality(String),
    probabilities Map(LowCardinality(String), Float64),
    sampling_rate Float64,
    input_tokens UInt32,
    output_tokens UInt32,
    cost_usd Float64,
    jev_model LowCardinality(String),
    jev_label LowCardinality(String),
    jev_probabilities Map(LowCardinality(String), Float64),
    time DateTime64(3, 'UTC') DEFAULT fromUnixTimestamp64Milli(at_ms, 'UTC'),
    precedence Int64 DEFAULT -at_ms
)
ENGINE = ReplacingMergeTree(precedence)
ORDER BY (position, question, question_version, source, observer)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;

CREATE VIEW IF NOT EXISTS observations AS
SELECT time, * EXCEPT (time, at_ms, precedence) FROM observation_log FINAL;

CREATE VIEW IF NOT EXISTS decisions AS
SELECT
    * EXCEPT (precedence, record),
    input_tokens > 0 OR model_latency_ms > 0 AS model_called,
    multiIf(
        cause = 'approve', 'approved', cause = 'reject', 'rejected',
        cause = 'revise', 'revision_requested', '') AS approval,
    if(state IN ('executed', 'failed', 'outcome_unknown'), state, '') AS outcome,
    JSONExtractString(record, 'evidence') AS evidence,
    record
FROM decision_log FINAL;

-- What never changes is in the GROUP BY, so that a filter on it is applied before grouping.
CREATE VIEW IF NOT EXISTS actions AS
SELECT
    d.proposed_at AS time,
    d.id AS id,
    d.tenant AS tenant,
    d.principal AS principal,
    argMax(d.conversation, (d.conversation != '', d.change)) AS conversation,
    d.tool AS tool,
    argMax(d.state, d.change) AS state,
    argMax(d.reasons, d.change) AS reasons,
    argMax(d.detail, d.change) AS detail,
    argMaxIf(d.request, d.change, d.arguments != '') AS request,
    argMaxIf(d.arguments, d.change, d.arguments != '') AS arguments,
    argMaxIf(d.resources, d.change, notEmpty(d.resources)) AS resources,
    argMaxIf(d.policy_effect, d.change, d.policy_effect != '') AS policy_effect,
    argMaxIf(d.model, d.change, d.model != '') AS model,
    argMaxIf(d.probabilities, d.change, d.model != '') AS probabilities,
    argMaxIf(d.answer_labels, d.change, d.model != '') AS answer_labels,
    argMaxIf(d.question_versions, d.change, d.model != '') AS question_versions,
    argMaxIf(d.approval, d.change, d.approval != '') AS approval,
    argMaxIf(d.actor, d.change, d.approval != '' OR d.cause = 'settle') AS reviewer,
    argMax(d.outcome, d.change) AS outcome,
    argMaxIf(d.observed, d.change, notEmpty(d.observed)) AS observed,
    argMax(d.gate_version, d.change) AS gate_version,
    max(d.revision) AS revision,
    max(d.time) AS updated_at,
    d.position AS position
FROM decisions AS d
WHERE NOT (d.state = 'rejected' AND has(d.reasons, 'id_reused'))
GROUP BY d.proposed_at, d.position, d.id, d.tenant, d.principal, d.tool
SETTINGS optimize_aggregation_in_order = 1;
