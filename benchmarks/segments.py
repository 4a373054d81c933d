"""How often `find_segments` ranks a planted fault first, and how long it takes.

Run ``python -m benchmarks.segments``. Its constants were chosen on other seeds.
"""

import argparse
from dataclasses import dataclass
from functools import cache

import lightgbm
import numpy as np
import pandas as pd
import sqlglot
from sqlglot import exp

from benchmarks.harness import FOLDER, discard, session, show, side_by_side
from examples import flights
from swift_spark import SWIFTMonitor

SHARE = 0.03
SEASON_ROWS = 10_000
FAULTS = {
    "nulls": lambda x, rng: np.full(len(x), np.nan),
    "stuck": lambda x, rng: np.full(len(x), np.nanquantile(x, 0.2)),
    "x 10": lambda x, rng: 10 * x,
    "+2 sd": lambda x, rng: x + 2 * np.nanstd(x),
    "+1 sd": lambda x, rng: x + np.nanstd(x),
}


def made_up(n_rows, rng):
    """A feature `x` and 20 other columns, of which 5 have always gone with it."""
    x = rng.normal(size=n_rows)

    def labels(n, values=None):
        odds = 1 / np.sqrt(np.arange(1, n + 1))
        codes = rng.choice(n, n_rows, p=odds / odds.sum()) if values is None else values
        return np.array([f"v{i}" for i in range(n)], object)[codes]

    def like_x(correlation):
        return correlation * x + np.sqrt(1 - correlation**2) * rng.normal(size=n_rows)

    seconds = rng.integers(28 * 86_400, size=n_rows)
    return pd.DataFrame(
        {
            "x": 5 + x,
            **{f"label{n}": labels(n) for n in (3, 4, 5, 6, 8, 12, 300)},
            "flag": rng.random(n_rows) < 0.3,
            "normal": rng.normal(size=n_rows),
            "skewed": rng.lognormal(size=n_rows),
            "uniform": rng.random(n_rows),
            "gappy": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
            "age": rng.integers(18, 90, n_rows),
            "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, unit="s"),
            "id": rng.permutation(n_rows),
            "close": like_x(0.9),
            "near": like_x(0.6),
            "loose": like_x(-0.3),
            "band": labels(5, np.digitize(like_x(0.7), [-1.2, -0.4, 0.4, 1.2])),
            "premium": like_x(0.6) > 1.5,
        }
    )


@dataclass(frozen=True)
class Population:
    """A monitor, a way to draw rows like its reference, and the columns that faults lie on."""

    monitor: SWIFTMonitor
    draw: object
    feature: str
    conditions: dict


@cache
def synthetic():
    rng = np.random.default_rng(0)
    rows = made_up(100_000, rng)
    inputs = rows[["x", "normal", "age"]]
    target = rows.x + np.sin(rows.normal) + rows.age / 50 + rng.normal(size=len(rows))
    model = lightgbm.train({"verbose": -1}, lightgbm.Dataset(inputs, target), 50)
    labels = [f"label{n}" for n in (3, 4, 5, 6, 8, 12)] + ["flag"]
    numbers = ["normal", "skewed", "uniform", "gappy", "age", "time"]
    conditions = {
        "two labels": (labels, labels),
        "label, range": (labels, numbers),
        "two ranges": (numbers, numbers),
        "one correlated": (labels, ["near", "loose", "band"]),
    }
    return Population(SWIFTMonitor(model).fit(rows), made_up, "x", conditions)


@cache
def real(feature):
    """Half the year's flights as the reference, and the others to draw from: 20 other columns."""
    rows = flights.load()
    model, local = flights.train(rows), rows.departure.dt.tz_convert("America/New_York").dt
    rows = rows.assign(day=local.day, hour=local.hour, route=rows.origin + "-" + rows.dest)
    rows = rows.sample(frac=1, random_state=0)
    reference, pool = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    first = ["carrier", "origin", "day_of_week"]
    second = [*first, "sched_dep_time", "departure", "wind_speed", "pressure"]

    def draw(n_rows, rng):
        return pool.iloc[rng.choice(len(pool), n_rows, replace=False)].reset_index(drop=True)

    return Population(SWIFTMonitor(model).fit(reference), draw, feature, {"any": (first, second)})


@cache
def winter():
    """A monitor with January to March as its reference, and the whole year's flights."""
    rows = flights.load()
    return SWIFTMonitor(flights.train(rows)).fit(rows[rows.month <= 3]), rows


def in_celsius(rows, where):
    return rows.assign(temp=rows.temp.mask(where, (rows.temp - 32) / 1.8))


def condition(column, share, rng):
    """Return the rows with one label, or about a share of them in a range: low, middle or high."""
    if column.nunique() <= 20:
        return (column == column.iloc[rng.integers(len(column))]).to_numpy()
    ranks = column.rank(pct=True, method="min").to_numpy()
    low = rng.choice([0, rng.uniform(0, 1 - share), 1 - share])
    return (ranks > low) & (ranks <= low + share)


def planted(rows, columns, rng):
    """Return a segment with about 3% of the rows, which is at most half of either parent."""
    while True:
        first, second = map(rng.choice, columns)
        one = condition(rows[first], rng.uniform(0.1, 0.3), rng)
        other = condition(rows[second], min(SHARE / max(one.mean(), SHARE), 1), rng)
        share = (one & other).mean()
        is_tight = share <= min(one.mean(), other.mean()) / 2
        if first != second and abs(share - SHARE) <= SHARE / 10 and is_tight:
            return one & other


def selected(rows, predicate):
    """Return the rows that a predicate selects, as sqlglot reads it."""
    compare = {exp.EQ: "eq", exp.GTE: "ge", exp.LT: "lt"}

    def value(node):
        match node:
            case exp.Column():
                return rows[node.name]
            case exp.And():
                return value(node.this) & value(node.expression)
            case exp.Not():
                return ~value(node.this)
            case exp.Is():
                return value(node.this).isna()
            case exp.In():
                return value(node.this).isin(list(map(value, node.expressions)))
            case exp.Cast():
                return pd.Timestamp(node.this.name)
            case exp.Boolean():
                return node.this
            case exp.Literal() | exp.Neg():
                return node.name if node.is_string else float(node.sql())
            case exp.Func():  # nanvl, which pandas has no need of.
                return rows[node.find(exp.Column).name]
        return getattr(value(node.this), compare[type(node)])(value(node.expression))

    return value(sqlglot.parse_one(predicate, dialect="spark")).to_numpy()


def leads(found, rows, truth):
    """Whether the first segment shares with the planted one 80% of the rows that either holds."""
    first = selected(rows, found.segment[0]) if len(found) else ~truth
    return (first & truth).sum() >= 0.8 * (first | truth).sum()


def trial(population, n_rows, columns, fault, seed):
    """Return whether the first segment is the planted one, how many there are, and any alarm."""
    rng, feature = np.random.default_rng(seed), population.feature
    rows = population.draw(n_rows, rng)
    truth, values = planted(rows, columns, rng), rows[feature].to_numpy(float)
    rows[feature] = np.where(truth, FAULTS[fault](values, rng), values)
    found = population.monitor.find_segments(rows, feature)
    return leads(found, rows, truth), len(found), population.monitor.test(rows)[feature].is_drifted


def seasonal_trial(month, n_conditions, seed):
    """Return whether `temp` in Celsius is ranked first: at LGA, or there for one carrier.

    With no conditions nothing is planted, and it returns whether any segment is named.
    """
    rng, (monitor, year) = np.random.default_rng(seed), winter()
    rows = year[year.month == month].sample(SEASON_ROWS, random_state=rng)
    if not n_conditions:
        return len(monitor.find_segments(rows, "temp")) > 0
    truth = (rows.origin == "LGA").to_numpy()
    if n_conditions == 2:
        shares = rows.carrier[truth].value_counts() / len(rows)
        truth = truth & (rows.carrier == rng.choice(shares.index[shares > 0.01])).to_numpy()
    return leads(monitor.find_segments(in_celsius(rows, truth), "temp"), rows, truth)


def summed_up(outcomes):
    """Return the cells of one row, from outcomes with the shape (faults, trials, 3)."""
    hits, lengths, alarms = outcomes[..., 0] > 0, outcomes[..., 1], outcomes[..., 2] > 0
    shares = *hits.mean(axis=1), hits.mean(), (~hits & (lengths > 0)).mean(), (lengths > 1).mean()
    return [*(f"{share:.1%}" for share in shares), f"{hits[alarms].sum()} of {alarms.sum()}"]


def quality(n_trials, first_seed):
    seeds, everything = iter(range(first_seed, 2**31)), []
    cases = [("made up", synthetic(), n) for n in (5_000, 20_000, 200_000)]
    cases += [(f"flights, {name}", real(name), 50_000) for name in ("temp", "distance")]

    def row(name, population, n_rows, kind):
        columns = population.conditions[kind]
        outcomes = np.array(
            [
                [trial(population, n_rows, columns, fault, next(seeds)) for _ in range(n_trials)]
                for fault in FAULTS
            ]
        )
        everything.append(outcomes)
        return [name, f"{n_rows:,}", kind, *summed_up(outcomes)]

    def table():
        yield from (row(*case, kind) for case in cases for kind in case[1].conditions)
        yield ["All", "", "", *summed_up(np.concatenate(everything, axis=1))]

    header = ["Data", "Rows", "Conditions", *FAULTS, "All", "Wrong", "Extra", "In alarm"]
    show(f"Planted segment ranked first, in {n_trials} trials a cell", header, table())

    def names_any(population, n_rows, shift):
        rows = population.draw(n_rows, np.random.default_rng(next(seeds)))
        values = rows[population.feature]
        rows[population.feature] = values + shift * values.std()
        return len(population.monitor.find_segments(rows, population.feature)) > 0

    def share(population, n_rows, shift):
        return f"{np.mean([names_any(population, n_rows, shift) for _ in range(n_trials)]):.0%}"

    shares = ([name, f"{n:,}", share(x, n, 0), share(x, n, 0.3)] for name, x, n in cases)
    header = ["Data", "Rows", "No drift", "All rows +0.3 sd"]
    show(f"Any segment named where none is at fault, in {n_trials} trials a cell", header, shares)

    def seasonal(month, n):
        return f"{np.mean([seasonal_trial(month, n, next(seeds)) for _ in range(n_trials)]):.0%}"

    months = {"March": 3, "April": 4, "July": 7}
    shares = ([name, *(seasonal(x, n) for n in (1, 2, 0))] for name, x in months.items())
    header = ["Month", "At LGA", "At LGA, one carrier", "No fault, any named"]
    show(f"Celsius amid a season ranked first, in {n_trials} trials a cell", header, shares)


def time(n_rows):
    rng, monitor = np.random.default_rng(0), synthetic().monitor
    rows = made_up(n_rows, rng)
    rows.loc[planted(rows, (["label5"], ["age"]), rng), "x"] += 2
    FOLDER.mkdir(parents=True, exist_ok=True)
    path = str(FOLDER / "segments.parquet")
    rows.to_parquet(path, coerce_timestamps="us", row_group_size=n_rows // 8)

    def works(table, read, finish):
        return {
            "Bare read": read,
            "`score`": lambda: monitor.score(table),
            "`find_segments`": lambda: monitor.find_segments(table, "x"),
            "`rows_behind`": lambda: finish(monitor.rows_behind(table, "x")),
        }

    with session() as spark:
        frame = spark.read.parquet(path)
        on_spark = side_by_side(works(frame, lambda: discard(frame), discard))
    on_pandas = side_by_side(works(rows, lambda: pd.read_parquet(path), len))
    table = ["Spark", *on_spark.values()], ["pandas", *on_pandas.values()]
    show(f"Seconds on {n_rows:,} rows of 21 columns", ["Engine", *on_spark], table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["quality", "time"])
    parser.add_argument("--trials", type=int, default=20, help="for each cell of the table")
    parser.add_argument("--seed", type=int, default=2_000_000, help="that of the first trial")
    parser.add_argument("--rows", type=int, default=2_000_000, help="of the table that is timed")
    arguments = parser.parse_args()
    if arguments.only != "time":
        quality(arguments.trials, arguments.seed)
    if arguments.only != "quality":
        time(arguments.rows)
