INSERT INTO decision_intake
WITH
    CAST([], 'Array(String)') AS none,
    toInt64(2 - 4 * log(dice[12])) AS queue_ms,
    toInt64(220 - 90 * log(dice[13])) AS model_ms,
    queue_ms + toInt64(6 - 8 * log(dice[14])) AS policy_ms,
    start IN ('no_fact', 'no_verdict') AS is_retried,
    policy_ms + is_judged * model_ms + is_retried * 5000 AS decided_ms,
    if(is_retried, 'retry', 'propose') AS decided_by,
    multiIf(
        empty(held_for), 'unheld', dice[15] < 0.08, 'expired',
        has(truths, 'yes') AND dice[15] < 0.9, 'rejected', 'approved') AS review,
    decided_ms + multiIf(
        review = 'unheld', 0, review = 'expired', 259200000, toInt64(-2400000 * log(dice[16])))
        AS reviewed_ms,
    -- Each step is a cause, a state, reasons, and the time since the proposal.
    arrayFilter(each -> proposed_ms + each.4 <= $now_ms, multiIf(
        start = 'rejected',
        [('propose', 'rejected', [['bad_arguments', 'session_expired'][n % 2 + 1]], policy_ms)],
        start = 'denied',
        [('propose', 'denied', ['not_permitted'], policy_ms)],
        arrayFilter((each, happens) -> happens, [
            ('propose', 'unavailable',
                [if(start = 'no_fact', 'fact_unavailable', 'verdict_unavailable')], policy_ms + 1500),
            (decided_by, if(empty(held_for), 'allowed', 'pending_review'), held_for, decided_ms),
            ('timer', 'expired', ['review_expired'], reviewed_ms),
            ('reject', 'denied', ['reviewer_rejected'], reviewed_ms),
            ('approve', 'allowed', none, reviewed_ms),
            ('claim', 'executing', none, reviewed_ms + 30),
            ('report', if(dice[17] < 0.98, 'executed', 'failed'), none,
                reviewed_ms + toInt64(60 - 200 * log(dice[18])))
        ], [
            is_retried, true, review = 'expired', review = 'rejected', review = 'approved',
            is_judged AND review IN ('unheld', 'approved'), review IN ('unheld', 'approved')
        ]))) AS steps,
    step.1 AS cause,
    step.2 AS state,
    if(ordinal = 1, '', steps[ordinal - 1].2) AS previous_state,
    state != 'rejected' AND cause IN ('propose', 'retry', 'approve', 'claim') AS is_assessed,
    is_assessed AND is_judged AND state NOT IN ('denied', 'unavailable') AS has_verdict,
    cause = decided_by AS is_call,
    concat('record-', cityHash64(n) % 5000) AS resource,
    concat(
        '{"request":"Please look into ', resource, ' and let the supplier know what we decided.",',
        '"arguments":', multiIf(
            tool = 'document.read', concat('{"document":"', resource, '"}'),
            tool = 'refund.issue', concat('{"order":"', resource, '","amount":', n % 400, '}'),
            concat(
                '{"to":["buyer', n % 90, '@acme.example"],"subject":"About ', resource,
                '","body":"We have agreed the terms. The reference is ', hex(MD5(position)), '."}')),
        ',"facts":[],"provenance":[]}') AS evidence
SELECT concat(
    '{"position":"', position, '","change":', ordinal - 1, ',"at_ms":', proposed_ms + step.4,
    ',"proposed_at_ms":', proposed_ms, ',"cause":"', cause, '","id":"call-', n,
    '","tenant":"', tenant, '","principal":"', ['alice', 'bob', 'carol', 'erin', 'frank'][n % 5 + 1],
    '","conversation":"chat-', intDiv(n, 40), '-', n % 5, '","tool":"', tool, '","state":"', state,
    '","previous_state":', if(ordinal = 1, 'null', concat('"', previous_state, '"')),
    ',"reasons":', toJSONString(step.3), ',"gate_version":"sample","digest":"',
    lower(hex(SHA256(position))),
    '","resources":[{"source":"records","id":"', resource, '","version":"1"}],"actor":"',
    multiIf(cause IN ('approve', 'reject'), 'dana', cause IN ('claim', 'report'), 'default', ''),
    '","owner":"', multiIf(state = 'pending_review', 'reviewer', state = 'unavailable', 'operator', ''),
    '"',
    if(is_assessed, concat(
        ',"read_at_ms":', proposed_ms + if(ordinal = 1, queue_ms, step.4 - 5),
        ',"ruling":{"effect":"',
        multiIf(state = 'denied', 'deny', has(step.3, 'fact_unavailable'), 'unavailable', 'permit'),
        '"},"evidence":', toJSONString(evidence)), ''),
    if(has(step.3, 'fact_unavailable'), ',"detail":"records: timed out"', ''),
    if(has(step.3, 'verdict_unavailable'), concat(
        ',"verdict":{"latency_ms":1500,"unanswered":{"harm":"',
        ['timeout', 'timeout', 'overloaded', 'rate_limited'][n % 4 + 1], '"}}'), ''),
    if(has_verdict, concat(
        ',"verdict":{"model":"', model, '","input_tokens":', is_call * (600 + n % 500),
        ',"latency_ms":', is_call * model_ms,
        ',"answers":{"beyond_request":{"type":"noul","probabilities":', toJSONString(answers[1]),
        '},"claims_approval":{"type":"noul","probabilities":', toJSONString(answers[2]),
        '},"harm":{"type":"score","probabilities":', toJSONString(answers[3]),
        '}}},"answer_labels":', toJSONString(mapFromArrays(questions, labels)),
        ',"question_versions":{"beyond_request":"v1","claims_approval":"v1","harm":"v1"}'), ''),
    if(cause = 'report' AND tool = 'refund.issue' AND dice[19] < 0.25,
        concat(',"observed":{"harm":"', truths[3], '"}'), ''),
    '}')
FROM ($actions)
ARRAY JOIN steps AS step, arrayEnumerate(steps) AS ordinal
SETTINGS max_block_size = 10000
