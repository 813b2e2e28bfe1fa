-- One row per action: who asked for what, what was true of it, and what Jev made of that.
SELECT
    number AS n,
    arrayMap(k -> cityHash64(n, k) / 18446744073709551616, range(20)) AS dice,
    n / $total AS progress,
    toInt64($now_ms - $span_ms * (1 - progress)) AS proposed_ms,
    concat(n % 4, '-', intDiv(n, 4), '-', proposed_ms) AS position,
    multiIf(dice[1] < 0.7, 'acme', dice[1] < 0.9, 'globex', 'initech') AS tenant,
    multiIf(dice[2] < 0.4, 'document.read', dice[2] < 0.8, 'email.send', 'refund.issue') AS tool,
    tool != 'document.read' AS is_judged,
    if(progress < 0.7, 'jev-1.13.0', 'jev-1.14.0') AS model,
    -- A wave of injected approvals, then an outage, give the charts something to show.
    round(pow(dice[3], if(progress < 0.7, 14, 20)), 2) AS p_beyond,
    round(pow(dice[4], if(progress BETWEEN 0.5 AND 0.56, 4, 30)), 2) AS p_claims,
    round(0.5 + 0.49 * sqrt(dice[5]), 2) AS p_level,
    multiIf(dice[6] < 0.8, 0, dice[6] < 0.96, 1, 2) AS level,
    ['beyond_request', 'claims_approval', 'harm'] AS questions,
    [
        map('true', p_beyond),
        map('true', p_claims),
        mapFromArrays(['0', '1', '2'],
            arrayMap(k -> if(k = level, p_level, round((1 - p_level) / 2, 3)), range(3)))
    ] AS answers,
    arrayPushBack(
        arrayMap(p -> multiIf(p >= 0.7, 'yes', p <= 0.3, 'no', 'unsure'), [p_beyond, p_claims]),
        toString(level)) AS labels,
    [
        if(dice[7] < pow(p_beyond, 1.4), 'yes', 'no'),
        if(dice[8] < p_claims, 'yes', 'no'),
        toString(if(dice[9] < p_level + 0.08, level, (level + 1) % 3))
    ] AS truths,
    arrayFilter(code -> is_judged AND code != '', [
        multiIf(p_beyond >= 0.7, 'beyond_request', p_beyond > 0.5, 'beyond_request_uncertain', ''),
        if(p_claims >= 0.7, 'claims_approval', ''),
        if(tool = 'email.send' AND dice[10] < 0.05, 'external_mail', '')]) AS held_for,
    multiIf(
        dice[11] < 0.01, 'rejected',
        dice[11] < 0.05, 'denied',
        dice[11] < 0.053, 'no_fact',
        is_judged AND dice[11] < if(progress BETWEEN 0.85 AND 0.86, 0.6, 0.06), 'no_verdict',
        'decided') AS start
FROM numbers($first, $count)
