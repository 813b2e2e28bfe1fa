INSERT INTO observation_log (
    at_ms, position, tenant, tool, question, question_version, source, observer, label,
    sampling_rate, input_tokens, output_tokens, cost_usd, jev_model, jev_label, jev_probabilities)
WITH
    source = 'judge' AS by_judge,
    multiIf(NOT by_judge, 0.01, has(labels, 'unsure'), 1, 0.05) AS rate,
    by_judge AND k = 1 AS carries_cost
SELECT
    least(proposed_ms + if(by_judge, 4000, 3600000), $now_ms), position, tenant, tool,
    questions[k], 'v1', source, if(by_judge, 'sample-judge', 'dana'), truths[k], rate,
    carries_cost * 900, carries_cost * 60, carries_cost * 0.0036, model, labels[k], answers[k]
FROM ($actions)
ARRAY JOIN ['judge', 'reviewer'] AS source
ARRAY JOIN [1, 2, 3] AS k
WHERE is_judged AND start = 'decided' AND dice[20] < rate
