-- The columns of decision_log, from $source's `record`. An insert fills them with this query, and
-- an audit runs it again to find edits, so a migration that changes it must rewrite stored rows.
SELECT
    fromUnixTimestamp64Milli(d.at_ms, 'UTC') AS time,
    fromUnixTimestamp64Milli(d.proposed_at_ms, 'UTC') AS proposed_at,
    d.position AS position,
    d.change AS change,
    d.cause AS cause,
    d.id AS id,
    d.tenant AS tenant,
    d.principal AS principal,
    d.conversation AS conversation,
    d.tool AS tool,
    d.state AS state,
    d.previous_state AS previous_state,
    d.reasons AS reasons,
    d.detail AS detail,
    d.gate_version AS gate_version,
    d.revision AS revision,
    d.digest AS digest,
    d.resources AS resources,
    e.request AS request,
    e.arguments AS arguments,
    d.actor AS actor,
    d.note AS note,
    d.holds AS holds,
    d.approvals AS approvals,
    d.owner AS owner,
    d.overdue AS overdue,
    fromUnixTimestamp64Milli(d.expires_at_ms, 'UTC') AS expires_at,
    d.hints AS hints,
    d.observed AS observed,
    fromUnixTimestamp64Milli(d.read_at_ms, 'UTC') AS read_at,
    d.ruling.effect AS policy_effect,
    d.ruling.reasons AS policy_reasons,
    d.verdict.model AS model,
    d.verdict.input_tokens AS input_tokens,
    d.verdict.latency_ms AS model_latency_ms,
    mapApply((question, answer) -> (question, answer.1), d.verdict.answers) AS probabilities,
    d.verdict.unanswered AS unanswered,
    d.answer_labels AS answer_labels,
    d.question_versions AS question_versions,
    d.link.partition AS link_partition,
    d.link.sequence AS link_sequence,
    -- Of two records with one id the first stands, and a later one is always a rejection.
    toInt64(multiIf(state != 'rejected', 3, has(reasons, 'too_old'), 1, 2) * 100000000000000 - d.at_ms)
        AS precedence,
    record $also
FROM (
    SELECT
        record,
        JSONExtract(record, 'Tuple(
            at_ms Int64, proposed_at_ms Int64, position String, change UInt32, cause String,
            id Nullable(String), tenant Nullable(String), principal Nullable(String),
            conversation String, tool String, state String, previous_state String,
            reasons Array(String), detail String, gate_version String, revision UInt32,
            digest String, resources Array(Tuple(source String, id String, version String)),
            actor String, note String, holds Array(Tuple(code String, role String)),
            approvals Map(String, Array(String)), owner String, overdue Bool,
            expires_at_ms Nullable(Int64), hints Array(String), observed Map(String, String),
            read_at_ms Nullable(Int64), ruling Tuple(effect String, reasons Array(String)),
            verdict Tuple(
                answers Map(String, Tuple(probabilities Map(String, Float64))),
                unanswered Map(String, String), model String, input_tokens UInt32, latency_ms UInt32),
            answer_labels Map(String, String), question_versions Map(String, String),
            evidence String, link Tuple(partition UInt32, sequence UInt64))') AS d,
        JSONExtract(d.evidence, 'Tuple(request String, arguments String)') AS e $also
    FROM $source
)
