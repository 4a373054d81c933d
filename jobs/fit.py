"""``spark-submit jobs/fit.py --config FILE.yaml``, the same as ``swift-spark fit``."""

import sys

from swift_spark.app.cli import main

if __name__ == "__main__":
    main(["fit", *sys.argv[1:]])
