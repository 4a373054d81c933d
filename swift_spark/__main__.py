"""Lets ``python -m swift_spark`` stand for ``swift-spark``."""

from swift_spark.app.cli import main

if __name__ == "__main__":
    main()
