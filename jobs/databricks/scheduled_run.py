# Databricks notebook source
# MAGIC %pip install -r /Volumes/main/default/drift/requirements.txt
# MAGIC %pip install --no-deps /Volumes/main/default/drift/swift_spark-0.1.0-py3-none-any.whl

# COMMAND ----------

# MAGIC %restart_python

# COMMAND ----------

config = "/Volumes/main/default/drift/loans.yaml"

# COMMAND ----------

from swift_spark.app.config import load_config
from swift_spark.app.jobs import Job, needs_action

findings = Job(load_config(config)).run()
print(findings)
if needs_action(findings):  # Fails the task, which sends the job's notifications.
    raise RuntimeError(findings.verdict)
