-- What --fail-on-drift fails on, for every monitor in the table. Alert when n_alarms is above 0.
-- A healthy day gives one row with 0, since Databricks takes an empty result for an error.
WITH closed AS (
  -- A run without tracking has no window, only a date.
  SELECT *, coalesce(window_end, window_date) AS ended
  FROM main.default.drift_results
  WHERE NOT is_open
),
dated AS (
  SELECT *,
    max(ended) OVER (PARTITION BY monitor_name) AS monitor_ended,
    max(ended) OVER (PARTITION BY series_id) AS series_ended
  FROM closed
),
alarms AS (
  SELECT monitor_name, window_start, slice_key, slice_value, feature_name, status, explanation
  FROM dated
  WHERE needs_action AND series_ended = monitor_ended AND (ended = series_ended OR raised_late)
)
SELECT total.n_alarms, alarms.*
FROM (SELECT count(*) AS n_alarms FROM alarms) AS total
LEFT JOIN alarms ON true
ORDER BY monitor_name, slice_key, slice_value, feature_name
