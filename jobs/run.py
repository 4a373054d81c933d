"""``spark-submit jobs/run.py --config FILE.yaml``, the same as ``swift-spark run``."""

import sys

from swift_spark.app.cli import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
