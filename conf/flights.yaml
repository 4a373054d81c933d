# The worked example: fit on January to March, then test July once.
# `python examples/flights.py` writes the table and the model.
name: flights
model: out/flights_model.txt
monitor: out/flights_monitor.json   # `fit` writes it, and `run` reads it

reference:
  path: out/flights.parquet
  filter: month <= 3

input:
  path: out/flights.parquet
  filter: month = 7

results:
  path: out/flights_july
