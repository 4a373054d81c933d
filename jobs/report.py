"""``spark-submit jobs/report.py --config FILE.yaml``, the same as ``swift-spark report``."""

import sys

from swift_spark.app.cli import main

if __name__ == "__main__":
    main(["report", *sys.argv[1:]])
