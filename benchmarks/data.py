"""Seeded tables and models, made once and kept in the benchmarks' folder."""

from dataclasses import dataclass
from functools import cached_property

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import FOLDER
from swift_spark import SWIFTMonitor

MIXED = ("double",) * 22 + ("skewed",) * 4 + ("gappy",) * 4 + ("float",) * 5 + ("int",) * 8
MIXED += ("bool",) * 2 + (20,) * 5  # A number stands for text with so many labels.


@dataclass
class Shape:
    """A table with features, `ts` in order, `any_ts` shuffled, and a slice column `shop`."""

    name: str
    rows: int
    kinds: tuple = MIXED
    files: int = 4
    days: int = 30
    window: str = "day"
    largest_slice: float = 0.05

    @cached_property
    def features(self):
        return [f"f{j}" for j in range(len(self.kinds))]

    @cached_property
    def categories(self):
        kinds = zip(self.features, self.kinds, strict=True)
        return {f: [f"label {i}" for i in range(n)] for f, n in kinds if isinstance(n, int)}

    def part(self, number, size):
        rng = np.random.default_rng(number)

        def column(name, kind):
            if isinstance(kind, int):
                codes = (kind * rng.random(size) ** 2).astype(int)
                return pa.array(self.categories[name]).take(codes)
            x = rng.normal(size=size)
            make = {
                "double": lambda: x,
                "skewed": lambda: np.exp(x),
                "gappy": lambda: pa.array(x, mask=rng.random(size) < 0.1),
                "float": lambda: x.astype(np.float32),
                "int": lambda: (20 * np.abs(x)).astype(np.int32),
                "bool": lambda: x > 0.5,
                "decimal": lambda: pa.array((100 * x).round(2)).cast(pa.decimal128(12, 2)),
            }
            return make[kind]()

        def times(shares):
            micros = 1_704_067_200e6 + shares * self.days * 86_400e6
            return pa.array(micros.astype(np.int64), pa.timestamp("us", "UTC"))

        columns = {f: column(f, kind) for f, kind in zip(self.features, self.kinds, strict=True)}
        shares = [self.largest_slice] + [(1 - self.largest_slice) / 19] * 19
        columns["ts"] = times((number + np.arange(size) / size) / self.files)
        columns["any_ts"] = times(rng.random(size))
        columns["shop"] = pa.array([f"shop {i}" for i in range(20)]).take(
            rng.choice(20, size, p=shares)
        )
        return pa.table(columns)

    @cached_property
    def path(self):
        folder = FOLDER / self.name.replace(" ", "_").replace(",", "")
        if not (folder / "_done").exists():
            folder.mkdir(parents=True, exist_ok=True)
            for number in range(self.files):
                part = self.part(number, self.rows // self.files)
                pq.write_table(part, folder / f"{number}.parquet", row_group_size=250_000)
            (folder / "_done").touch()
        return str(folder)

    def as_codes(self, rows):
        """Return the features as the model takes them."""
        codes = {f: pd.Categorical(rows[f], labels).codes for f, labels in self.categories.items()}
        return rows[self.features].assign(**codes).astype(float)

    def model(self, leaves=31, trees=300, *, numeric=False):
        path = f"{self.path}_{trees}x{leaves}{'_numeric' * numeric}.txt"
        if not (FOLDER / path).exists():
            rng = np.random.default_rng(0)
            x = self.as_codes(self.part(10**6, min(100_000, 10**7 // len(self.kinds))).to_pandas())
            z = ((x - x.mean()) / x.std()).fillna(1).to_numpy()
            signal = np.sin(2 * z) @ rng.normal(size=z.shape[1]) + z[:, 0] * z[:, 1]
            target = 2 * signal / signal.std() > rng.logistic(size=len(z))
            data = lightgbm.Dataset(
                x, target, categorical_feature=[] if numeric else list(self.categories)
            )
            settings = {"objective": "binary", "num_leaves": leaves, "verbose": -1}
            lightgbm.train(settings, data, trees).save_model(path)
        return path

    def monitor(self, leaves=31, trees=300):
        return SWIFTMonitor(self.model(leaves, trees), categories=self.categories)


MAIN = Shape("main", 4_000_000)
_TWENTY = MIXED[::3] + MIXED[:3]
WIDE = Shape("1,000 features", 100_000, MIXED * 20)
SHAPES = [
    Shape("2,000 rows", 2_000, files=1),
    WIDE,
    Shape("mostly strings", 1_000_000, ("double",) * 2 + (10_000,) + (5, 50) * 8 + (300,)),
    Shape("decimals", 1_000_000, ("decimal",) * 20),
    Shape("2,000 small files", 1_000_000, _TWENTY, files=2_000),
    Shape("a year of hours", 1_000_000, _TWENTY, days=365, window="hour"),
    Shape("one slice holds 99%", 1_000_000, _TWENTY, largest_slice=0.99),
]
