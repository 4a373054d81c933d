-- What --fail-on-drift fails on, for every monitor in the table. Alert when n_alarms is above 0.
-- A healthy day gives one row with 0, since Databricks takes an empty result for an error.
WITH timed AS (
  -- A run without tracking has no window, only a date.
  SELECT *, coalesce(window_start, window_date) AS began, coalesce(window_end, window_date) AS ended
  FROM main.default.drift_results
),
dated AS (
  SELECT *,
    max(began) OVER (PARTITION BY monitor_name) AS monitor_began,
    max(ended) OVER (PARTITION BY monitor_name) AS monitor_ended,
    max(ended) OVER (PARTITION BY series_id) AS series_ended,
    max(CASE WHEN NOT is_open THEN ended END) OVER (PARTITION BY series_id) AS series_closed
  FROM timed
),
alarms AS (
  SELECT monitor_name, window_start, slice_key, slice_value, feature_name, status, explanation
  FROM dated
  WHERE needs_action AND (ended = series_closed OR is_open OR raised_late)
    -- A series that its monitor has left behind, as after a new fit, no longer counts.
    AND (series_ended > monitor_began OR series_ended = monitor_ended)
)
SELECT total.n_alarms, alarms.*
FROM (SELECT count(*) AS n_alarms FROM alarms) AS total
LEFT JOIN alarms ON true
ORDER BY monitor_name, slice_key, slice_value, feature_name
