-- docs/analytics.md describes each view. Those that fold an action's rows with min, max or argMax
-- read decision_log directly: repeats cannot change such a result, and it spares them FINAL.

CREATE VIEW IF NOT EXISTS compared_answers AS
WITH reports AS (
    SELECT proposed_at, position, time, observed FROM decision_log WHERE notEmpty(observed)
)
SELECT
    time, tenant, tool, question, question_version, jev_model AS model, source, position, jev_label,
    mapKeys(jev_probabilities) = ['true'] AS is_noul,
    arrayMax(mapValues(jev_probabilities)) AS probability,
    label,
    1 / sampling_rate AS weight
FROM observations
WHERE jev_label != ''
UNION ALL
SELECT
    max(reported_at),
    any(assumeNotNull(tenant)),
    any(tool),
    question,
    argMax(question_versions[question], change),
    argMax(model, change),
    'outcome',
    position,
    argMax(answer_labels[question], change),
    argMax(mapKeys(probabilities[question]) = ['true'], change),
    argMax(arrayMax(mapValues(probabilities[question])), change),
    argMax(label, reported_at),
    1
FROM (
    SELECT position, change, tenant, tool, model, question_versions, answer_labels, probabilities
    FROM decision_log
    WHERE cityHash64(proposed_at) IN (SELECT cityHash64(proposed_at) FROM reports)
) AS verdicts
JOIN (
    SELECT position, time AS reported_at, question, label
    FROM reports
    ARRAY JOIN mapKeys(observed) AS question, mapValues(observed) AS label
) AS found USING (position)
WHERE mapContains(answer_labels, question)
GROUP BY position, question;

CREATE VIEW IF NOT EXISTS confusion AS
SELECT
    tenant, tool, question, question_version, model, source, jev_label, label,
    count() AS samples,
    sum(c.weight) AS weight
FROM compared_answers AS c
GROUP BY tenant, tool, question, question_version, model, source, jev_label, label;

CREATE VIEW IF NOT EXISTS agreement AS
SELECT
    tenant, tool, question, question_version, model, source, samples, weight, agreement,
    if(length(arrayDistinct(arrayConcat(mapKeys(by_jev), mapKeys(by_other)))) < 2, NULL,
        (agreement - by_chance) / (1 - by_chance)) AS kappa
FROM (
    SELECT
        tenant, tool, question, question_version, model, source,
        sum(c.samples) AS samples,
        sum(c.weight) AS weight,
        sumIf(c.weight, jev_label = label) / weight AS agreement,
        sumMap(map(toString(jev_label), c.weight)) AS by_jev,
        sumMap(map(toString(label), c.weight)) AS by_other,
        arraySum(key -> by_jev[key] * by_other[key], mapKeys(by_jev)) / pow(weight, 2) AS by_chance
    FROM confusion AS c
    GROUP BY tenant, tool, question, question_version, model, source
);

-- A bin holds what is above `low` and at most `high`. The nudge keeps an edge in the lower one.
CREATE VIEW IF NOT EXISTS reliability AS
WITH
    if(is_noul, label = 'yes', label = jev_label) AS came_true,
    toInt32(probability * 10 - 1e-9) AS bin
SELECT
    tenant, tool, question, question_version, model, source,
    bin / 10 AS low,
    (bin + 1) / 10 AS high,
    count() AS samples,
    sum(c.weight) AS weight,
    sum(c.weight * probability) / weight AS mean_probability,
    sum(c.weight * came_true) / weight AS observed_share,
    sum(c.weight * pow(probability - came_true, 2)) / weight AS brier
FROM compared_answers AS c
WHERE NOT is_noul OR label IN ('yes', 'no')
GROUP BY tenant, tool, question, question_version, model, source, bin;

CREATE VIEW IF NOT EXISTS calibration AS
SELECT
    tenant, tool, question, question_version, model, source,
    sum(r.samples) AS samples,
    sum(r.weight) AS weight,
    sum(r.weight * r.brier) / weight AS brier,
    sum(r.weight * abs(mean_probability - observed_share)) / weight AS ece
FROM reliability AS r
GROUP BY tenant, tool, question, question_version, model, source;

-- Verdicts fall into few combinations of labels, so they are counted before being taken apart.
CREATE VIEW IF NOT EXISTS drift AS
SELECT
    day, tenant, tool, question, question_version, model, answers,
    mapApply((label, times) -> (label, times / answers), counts) AS label_shares,
    if(empty(earlier), NULL, 1 - arraySum(
        label -> least(counts[label] / answers, earlier[label] / arraySum(mapValues(earlier))),
        mapKeys(counts))) AS shift
FROM (
    SELECT
        *,
        sumMap(counts) OVER (
            PARTITION BY tenant, tool, question ORDER BY day
            RANGE BETWEEN 7 PRECEDING AND 1 PRECEDING) AS earlier
    FROM (
        SELECT
            day, tenant, tool, question, question_versions[question] AS question_version, model,
            sum(verdicts) AS answers,
            sumMap(map(toString(label), verdicts)) AS counts
        FROM (
            SELECT
                toDate(time) AS day, tenant, tool, model, question_versions, answer_labels,
                count() AS verdicts
            FROM decisions
            WHERE model_called
            GROUP BY ALL
        )
        ARRAY JOIN mapKeys(answer_labels) AS question, mapValues(answer_labels) AS label
        GROUP BY day, tenant, tool, question, question_version, model
    )
);

CREATE VIEW IF NOT EXISTS overturned AS
SELECT
    tenant, tool, reason,
    count() AS held,
    countIf(ended_by = 'approve') AS approved,
    countIf(ended_by = 'reject') AS rejected,
    countIf(ended_by = 'revise') AS revision_requested,
    countIf(ended_by = 'timer') AS expired,
    approved / nullIf(approved + rejected + revision_requested, 0) AS overturned_share
FROM (
    SELECT
        tenant, tool,
        groupUniqArrayArrayIf(reasons, state = 'pending_review') AS held_for,
        argMax(if(state = 'pending_review', '', cause), change) AS ended_by
    FROM decision_log
    WHERE state = 'pending_review' OR previous_state = 'pending_review'
    GROUP BY position, tenant, tool
)
ARRAY JOIN held_for AS reason
GROUP BY tenant, tool, reason;

CREATE VIEW IF NOT EXISTS queue_age AS
WITH ['pending_review', 'unavailable', 'outcome_unknown'] AS waits
SELECT
    tenant, latest.1 AS state, latest.2 AS owner,
    count() AS waiting,
    countIf(latest.3) AS overdue,
    medianExact(dateDiff('second', since, now64())) AS median_age_s,
    max(dateDiff('second', since, now64())) AS oldest_age_s
FROM (
    SELECT
        tenant,
        argMax((d.state, d.owner, d.overdue), change) AS latest,
        maxIf(time, d.state != previous_state) AS since
    FROM decision_log AS d
    WHERE has(waits, d.state) OR has(waits, previous_state)
    GROUP BY position, tenant
    HAVING has(waits, latest.1)
)
GROUP BY tenant, state, owner;

CREATE VIEW IF NOT EXISTS latency AS
SELECT
    day, tenant, stage, spread.1 AS samples,
    spread.2[1] AS p50_ms, spread.2[2] AS p95_ms, spread.2[3] AS p99_ms
FROM (
    WITH
        toUnixTimestamp64Milli(time) - toUnixTimestamp64Milli(proposed_at) AS total_ms,
        toUnixTimestamp64Milli(ifNull(read_at, time)) - toUnixTimestamp64Milli(proposed_at)
            AS queue_ms,
        change = 0 AND read_at IS NOT NULL AS is_first,
        approval != '' AND state != 'pending_review' AS is_reviewed,
        cause = 'report' AS is_reported
    SELECT
        toDate(time) AS day,
        tenant,
        [
            (countIf(is_first), quantilesBFloat16If(0.5, 0.95, 0.99)(queue_ms, is_first)),
            (countIf(model_called),
                quantilesBFloat16If(0.5, 0.95, 0.99)(model_latency_ms, model_called)),
            (countIf(is_first), quantilesBFloat16If(0.5, 0.95, 0.99)(
                greatest(total_ms - queue_ms - model_latency_ms, 0), is_first)),
            (countIf(is_first), quantilesBFloat16If(0.5, 0.95, 0.99)(total_ms, is_first)),
            (countIf(is_reviewed), quantilesBFloat16If(0.5, 0.95, 0.99)(total_ms, is_reviewed)),
            (countIf(is_reported), quantilesBFloat16If(0.5, 0.95, 0.99)(total_ms, is_reported))
        ] AS spreads
    FROM decisions
    GROUP BY day, tenant
)
ARRAY JOIN
    spreads AS spread,
    ['queue', 'model', 'facts_and_enforce', 'to_decision', 'to_review', 'to_outcome'] AS stage
WHERE samples > 0;

CREATE VIEW IF NOT EXISTS unavailability AS
SELECT
    toDate(time) AS day, tenant, tool, reason, why AS cause,
    uniqExact(position) AS actions,
    uniqExact(position, change) AS decisions
FROM decision_log
ARRAY JOIN reasons AS reason
ARRAY JOIN if(
    reason = 'verdict_unavailable' AND notEmpty(unanswered),
    arrayDistinct(mapValues(unanswered)), [detail]) AS why
WHERE state = 'unavailable'
GROUP BY day, tenant, tool, reason, why;

CREATE VIEW IF NOT EXISTS usage AS
SELECT
    day, tenant, tool,
    sum(u.actions) AS actions,
    sum(u.model_calls) AS model_calls,
    sum(u.input_tokens) AS input_tokens,
    input_tokens * 0.042 / 1e6 AS cost_usd,
    sum(u.avoided_by_policy) AS avoided_by_policy,
    sum(u.avoided_no_questions) AS avoided_no_questions,
    sum(u.avoided_by_reuse) AS avoided_by_reuse,
    sum(u.denied_after_verdict) AS denied_after_verdict,
    sum(u.judge_tokens) AS judge_tokens,
    sum(u.judge_cost_usd) AS judge_cost_usd
FROM (
    WITH notEmpty(probabilities) AS has_answers
    SELECT
        toDate(time) AS day, tenant, tool,
        countIf(change = 0 AND state != 'rejected') AS actions,
        countIf(model_called) AS model_calls,
        sum(d.input_tokens) AS input_tokens,
        countIf(change = 0 AND policy_effect = 'deny') AS avoided_by_policy,
        countIf(change = 0 AND policy_effect = 'permit' AND NOT has_answers AND empty(unanswered))
            AS avoided_no_questions,
        countIf(has_answers AND NOT model_called AND cause != 'claim') AS avoided_by_reuse,
        countIf(state = 'denied' AND policy_effect = 'permit' AND has_answers AND approval = '')
            AS denied_after_verdict,
        0 AS judge_tokens,
        0. AS judge_cost_usd
    FROM decisions AS d
    GROUP BY day, tenant, tool
    UNION ALL
    SELECT
        toDate(time) AS day, tenant, tool, 0, 0, 0, 0, 0, 0, 0,
        sum(input_tokens + output_tokens), sum(cost_usd)
    FROM observations
    WHERE source = 'judge'
    GROUP BY day, tenant, tool
) AS u
GROUP BY day, tenant, tool;
