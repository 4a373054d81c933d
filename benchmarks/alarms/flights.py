"""False alarms and planted faults on the flight data: ``python -m benchmarks.alarms.flights``."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.alarms.markdown import print_table
from examples import flights
from swift_spark import SWIFTMonitor

ZONE = "America/New_York"
FAULT_WEEK, OUTAGE_WEEK = "2013-04-08", "2013-02-18"
BASELINES = {"reference": 0, "previous": 1, "last 4": 4}
DAYS = {"day": 1, "week": 7}

# Each fault's feature, and its faulty values given the sound ones.
FAULTS: dict[str, tuple[str, Callable[[pd.Series], Any]]] = {
    "carrier set to one value": ("carrier", lambda _: "UA"),
    "departure time null": ("sched_dep_time", lambda _: np.nan),
    "temperature null": ("temp", lambda _: np.nan),
    "temperature stuck": ("temp", lambda sound: sound.iloc[0]),
    "distance times 10": ("distance", lambda sound: sound * 10),
}


def fit(model: Any, reference: pd.DataFrame, **settings: Any) -> SWIFTMonitor:
    return SWIFTMonitor(model, **settings).fit(
        reference, time_col="departure", time_zone=ZONE, slice_by=["origin"]
    )


def dates(rows: pd.DataFrame) -> pd.Series:
    return rows["departure"].dt.tz_convert(ZONE).dt.tz_localize(None).dt.normalize()


def in_week(rows: pd.DataFrame, monday: str | pd.Timestamp) -> pd.Series:
    return (dates(rows) - pd.Timestamp(monday)).dt.days.between(0, 6)


def whole_weeks(rows: pd.DataFrame) -> pd.DatetimeIndex:
    days = dates(rows)
    return pd.date_range(days.min(), days.max() - pd.Timedelta(days=6), freq="W-MON")


def plant(rows: pd.DataFrame, fault: str, where: pd.Series | None = None) -> pd.DataFrame:
    feature, spoil = FAULTS[fault]
    where = pd.Series(True, rows.index) if where is None else where
    return rows.assign(**{feature: rows[feature].mask(where, spoil(rows.loc[where, feature]))})


def flagged_origins(monitor: SWIFTMonitor, week: pd.DataFrame, feature: str) -> list[str]:
    found = monitor.track(week, granularity="week", slice_by=["origin"]).to_pandas()
    flagged = found[found["is_drifted"] & (found["feature_name"] == feature)]
    return sorted(flagged["slice_value"].dropna())


def random_days(model: Any, reference: pd.DataFrame, runs: int, **settings: Any) -> pd.DataFrame:
    """Return what alarms when seven random days are tested on a fit to the other days."""
    days, rng, found = dates(reference), np.random.default_rng(0), []
    for _ in range(runs):
        held = days.isin(rng.choice(days.unique(), 7, replace=False))
        monitor = SWIFTMonitor(model, **settings)
        result = monitor.fit(reference[~held], "departure", time_zone=ZONE).test(reference[held])
        found.append({"a feature": result.num_drifted > 0, "net shift": result.model.is_drifted})
    return pd.DataFrame(found)


def held_out_weeks(
    model: Any, reference: pd.DataFrame, **settings: Any
) -> Iterator[tuple[pd.Timestamp, SWIFTMonitor]]:
    """Yield each whole week's Monday, and a monitor that was fitted without that week."""
    for monday in whole_weeks(reference):
        yield monday, fit(model, reference[~in_week(reference, monday)], **settings)


def alarms_in_week(
    monitor: SWIFTMonitor, rows: pd.DataFrame, monday: pd.Timestamp, window: str, baseline: str
) -> pd.DataFrame:
    """Return what alarms in each window of one week."""
    start = monday - pd.Timedelta(days=BASELINES[baseline] * DAYS[window])
    found = monitor.track(
        rows, None, window, ["origin"], baseline, start=start, end=monday + pd.Timedelta(days=7)
    ).to_pandas(model_rows=True)
    found = found[found["window_start"] >= monday.tz_localize(ZONE)]
    drifted, whole = found["is_drifted"].fillna(False).astype(bool), found["slice_key"].isna()
    kinds = {
        "a feature": drifted & whole & (found["kind"] == "feature"),
        "net shift": drifted & whole & (found["kind"] == "model"),
        "an origin": drifted & ~whole,
        "any row": drifted,
    }
    return pd.DataFrame(kinds).groupby(found["window_start"]).any()


def later_weeks(monitor: SWIFTMonitor, rows: pd.DataFrame) -> pd.DataFrame:
    """Return whether each feature is flagged, for each whole week from April on."""
    found = monitor.track(rows, granularity="week", start="2013-04-01", end="2013-12-30")
    return found.to_pandas().pivot(
        index="window_start", columns="feature_name", values="is_drifted"
    )


def _false_alarms(rows: pd.DataFrame) -> pd.DataFrame:
    """Take each quarter in turn as the reference, with a model that was trained on it."""
    found = []
    for quarter, reference in rows.groupby((rows["month"] + 2) // 3):
        model = flights.train(reference.assign(month=1))  # It trains on months 1 to 3 alone.
        for monday, monitor in held_out_weeks(model, reference):
            for window in DAYS:
                for baseline in BASELINES:
                    alarms = alarms_in_week(monitor, reference, monday, window, baseline)
                    found.append(alarms.assign(quarter=quarter, window=window, baseline=baseline))
    return pd.concat(found)


def _faults(model: Any, reference: pd.DataFrame, week: pd.DataFrame) -> pd.DataFrame:
    monitor, found = fit(model, reference), {}
    for fault, (feature, _) in FAULTS.items():
        faulty, days = plant(week, fault), [day for _, day in week.groupby(dates(week))]
        scarred = fit(model, plant(reference, fault, in_week(reference, OUTAGE_WEEK)))
        at_jfk = plant(week, fault, week["origin"] == "JFK")
        found[fault] = {
            "week, without the fault": monitor.test(week)[feature].is_drifted,
            "week": monitor.test(faulty)[feature].is_drifted,
            "out of range": monitor.test(faulty)[feature].out_of_range_share,
            "days of 7, without": sum(monitor.test(day)[feature].is_drifted for day in days),
            "days of 7": sum(monitor.test(plant(day, fault))[feature].is_drifted for day in days),
            "origins, without": ", ".join(flagged_origins(monitor, week, feature)) or "none",
            "planted at JFK": ", ".join(flagged_origins(monitor, at_jfk, feature)) or "none",
            "after an outage": scarred.test(faulty)[feature].is_drifted,
        }
    return pd.DataFrame.from_dict(found, orient="index").rename_axis("fault")


def _counted(alarms: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    kinds = alarms.groupby(by, sort=False)[list(alarms.select_dtypes(bool))]
    return kinds.agg(lambda flags: f"{flags.sum()} of {len(flags)} ({flags.mean():.0%})")


def main() -> None:
    rows = flights.load()
    model, reference = flights.train(rows), rows[rows["month"] <= 3]
    print_table("Planted faults", _faults(model, reference, rows[in_week(rows, FAULT_WEEK)]))

    weeks = later_weeks(fit(model, reference), rows)
    print(
        f"\nThe {len(weeks)} later weeks flag a median of {weeks.sum(axis=1).median():g} features, "
        f"and temp or dewp in {(weeks['temp'] | weeks['dewp']).sum()}."
    )

    alarms = _false_alarms(rows)
    against_reference = alarms[alarms["baseline"] == "reference"]
    print_table("Held out, by quarter", _counted(against_reference, ["window", "quarter"]))
    print_table("Held out, by baseline", _counted(alarms, ["window", "baseline"]))
    runs = random_days(model, reference, 300).assign(window="seven random days")
    print_table("Held out at random", _counted(runs, ["window"]))


if __name__ == "__main__":
    main()
