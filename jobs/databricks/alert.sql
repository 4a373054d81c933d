-- Alert when this returns a row: drift, or too little data, in a monitor's latest closed window.
SELECT monitor_name, window_start, slice_key, slice_value, feature_name, status, explanation
FROM (
  SELECT *, max(window_end) OVER (PARTITION BY monitor_name) AS latest_end
  FROM main.default.drift_results
  WHERE NOT is_open
)
WHERE window_end = latest_end
  AND (
    status IN ('new drift', 'ongoing drift')
    OR (status IN ('no data', 'too few rows') AND kind = 'model' AND slice_key IS NULL)
  )
ORDER BY monitor_name, slice_key, slice_value, swift_score DESC
