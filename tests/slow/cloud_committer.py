"""Parquet history on Spark 4.1.1 with spark-hadoop-cloud, where dynamic overwrite appends.

That Spark needs JAVA_HOME to name Java 17 or 21.
"""

import sys

from tests.slow.processes import ROOT, run

SCRIPT = """
import sys
from pathlib import Path
from pyspark.sql import SparkSession
from swift_spark.storage.tables import folders
from tests.app.lake import DAILY, Lake, day, of_x

others = ["org.apache.hadoop", "com.google.cloud.bigdataoss", "software.amazon.awssdk",
          "software.amazon.s3.analyticsaccelerator", "com.huaweicloud", "com.aliyun.oss"]
spark = SparkSession.builder.master("local[2]").config(map={
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": "2",
    "spark.jars.packages": "org.apache.spark:spark-hadoop-cloud_2.13:4.1.1",
    "spark.jars.excludes": ",".join(f"{group}:*" for group in others),
}).getOrCreate()
folder = Path(sys.argv[1])
for _ in range(2):
    writer = spark.range(1).selectExpr("id", "1 p").write
    writer.option("partitionOverwriteMode", "dynamic")
    writer.parquet(str(folder / "control"), "overwrite", "p")
print(spark.version, spark.read.parquet(str(folder / "control")).count())

for is_connect in (False, True):  # The driver writes the files, or Spark does.
    folders.is_connect = lambda _: is_connect
    lake = Lake(folder / str(is_connect))
    lake.hold(day(0), day(1))
    lake.run(2, **DAILY)
    lake.hold(day(0), day(1), day(1, seed=1), day(2))
    print(of_x(lake.run(3, **DAILY), "n_rows"), [table.count() for table in lake.tables(spark)])
"""


def test_rows_that_are_written_again_are_stored_once(tmp_path):
    spark = tmp_path / "spark"
    run(sys.executable, "-m", "pip", "install", "--no-compile", "--target", spark, "pyspark==4.1.1")
    places = {"PYTHONPATH": str(spark), "SPARK_HOME": str(spark / "pyspark")}
    done = run(sys.executable, "-c", SCRIPT, tmp_path, cwd=ROOT, **places)
    assert done.stdout.splitlines()[-3:] == [
        "4.1.1 2",  # This Spark has the fault.
        *["[300, 600, 300] [10, 75]"] * 2,
    ]
