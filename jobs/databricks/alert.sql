-- Alert when this returns a row. It is the rule of --fail-on-drift, for every monitor in the table.
WITH closed AS (
  SELECT *,
    -- A run without tracking has no window, only a date.
    dense_rank() OVER (PARTITION BY monitor_name ORDER BY coalesce(window_end, window_date) DESC) AS age,
    lag(status, 1) OVER history AS one_before,
    lag(status, 2, 'no data') OVER history AS two_before
  FROM main.default.drift_results
  WHERE NOT is_open
  WINDOW history AS (
    PARTITION BY series_id, slice_key, slice_value, kind, feature_name ORDER BY window_end
  )
)
SELECT monitor_name, window_start, slice_key, slice_value, feature_name, status, explanation
FROM closed
WHERE age = 1 AND (
  status IN ('new drift', 'ongoing drift')
  -- The whole table lacks rows.
  OR (kind = 'model' AND slice_key IS NULL AND status IN ('no data', 'too few rows'))
  -- A slice has just stopped.
  OR (
    kind = 'model' AND status = 'no data' AND one_before != 'no data'
    AND (one_before != 'too few rows' OR two_before NOT IN ('no data', 'too few rows'))
  )
)
ORDER BY monitor_name, slice_key, slice_value, swift_score DESC
