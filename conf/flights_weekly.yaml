# A scheduled monitor: every run reads the new weeks and adds them to a stored history.
name: flights
model: out/flights_model.txt
monitor: out/flights_weekly_monitor.json

settings:
  false_alarm_rate: 0.02   # the share of healthy weeks that may raise a new alarm
  min_effect: 0.05         # in standard deviations of the model's raw output

time:                # lets the fit learn how far the reference's own days and weeks move
  column: departure
  granularity: day
  zone: America/New_York

slice_by: [origin]   # each airport is compared with its own past

reference:
  path: out/flights.parquet
  filter: month <= 3

input:
  path: out/flights.parquet

tracking:
  window: week
  baseline: reference   # or previous, or a number of earlier windows
  start: 2013-04-01
  look_back: 2          # closed windows that each run reads again, for late rows
  counts:
    path: out/flights_counts

# accept:             # a drift to live with: it becomes the baseline, and the job passes
#   - {signal: all, date: 2013-07-22, reason: The reference has no summer}

results:
  path: out/flights_results

report: out/flights_report.html
