# Databricks notebook source
# MAGIC %md
# MAGIC # swift_spark: from install to scheduled job
# MAGIC
# MAGIC Build the wheel (`pip wheel --no-deps .`), and upload it and `requirements.txt` to a volume.
# MAGIC `--no-deps` leaves the runtime's own PySpark in place.

# COMMAND ----------

# MAGIC %pip install -r /Volumes/main/default/drift/requirements.txt
# MAGIC %pip install --no-deps /Volumes/main/default/drift/swift_spark-0.1.0-py3-none-any.whl

# COMMAND ----------

# MAGIC %restart_python

# COMMAND ----------

folder = "/Volumes/main/default/drift"
schema = "main.default"
table_format = "delta"

# COMMAND ----------

# MAGIC %md
# MAGIC ## A model and its traffic
# MAGIC Made-up loans stand in for your own table and model. From the end of April, one feature
# MAGIC that matters drifts, and one that does not.

# COMMAND ----------

from swift_spark.app import demo_data

applications, defaulted = demo_data.applications()
with open(f"{folder}/model.txt", "w") as file:
    file.write(demo_data.train(applications, defaulted).model_to_string())
spark.createDataFrame(applications).write.saveAsTable(f"{schema}.loans", table_format, "overwrite")
loans = spark.table(f"{schema}.loans")

# COMMAND ----------

# MAGIC %md
# MAGIC ## Fit once, then test any table

# COMMAND ----------

from swift_spark import SWIFTMonitor

reference = loans.where("applied_at < '2024-03-25'")
monitor = SWIFTMonitor(f"{folder}/model.txt")
monitor.fit(reference, time_col="applied_at", slice_by=["channel"])
monitor.save(f"{folder}/monitor.json")

result = monitor.test(loans.where("applied_at >= '2024-05-13'"))
result

# COMMAND ----------

figure, axes = monitor.plot_buckets(result.drifted_features[0], loans)
result.explain(result.drifted_features[0])

# COMMAND ----------

# MAGIC %md
# MAGIC ## Follow it over time

# COMMAND ----------

report = monitor.track(loans, granularity="week", slice_by=["channel"], start="2024-03-25")
report.to_html(f"{folder}/report.html")
report

# COMMAND ----------

# MAGIC %md
# MAGIC ## Schedule it
# MAGIC A run reads only new windows and adds them to two tables. `job.json` schedules the notebook
# MAGIC `scheduled_run` on this config, and `alert.sql` is the query for an alert on its results.

# COMMAND ----------

from swift_spark.app.config import load_config
from swift_spark.app.jobs import Job

with open(f"{folder}/loans.yaml", "w") as file:
    file.write(f"""
name: loans
monitor: {folder}/monitor.json
time: {{column: applied_at}}
slice_by: [channel]
input: {{table: {schema}.loans}}
tracking:
  window: week
  start: 2024-03-25
  counts: {{table: {schema}.drift_counts, format: {table_format}}}
results: {{table: {schema}.drift_results, format: {table_format}}}
""")

Job(load_config(f"{folder}/loans.yaml")).run(as_of="2024-05-20")
