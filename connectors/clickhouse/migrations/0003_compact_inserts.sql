-- Above the largest insert, so that each writes and syncs a few files rather than two per column.
ALTER TABLE decision_log MODIFY SETTING min_bytes_for_wide_part = 67108864;
