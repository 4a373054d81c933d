"""New York's flights of 2013, with a reference of one winter."""

import numpy as np
import pandas as pd
import pytest

from swift_spark import SWIFTMonitor
from tests.alarms.traffic import NEW, ONGOING, column

pytestmark = [pytest.mark.study, pytest.mark.filterwarnings("ignore:The reference has")]
ZONE = "America/New_York"
FAULTS = {
    "one carrier": ("carrier", "EV"),
    "no departure time": ("sched_dep_time", np.nan),
    "no temperature": ("temp", np.nan),
    "stuck temperature": ("temp", 50.0),
}


def between(rows, first, until):
    times = (pd.Timestamp(each, tz=ZONE) for each in (first, until))
    return rows.departure.between(*times, inclusive="left")


def planted(rows, fault, where):
    feature, value = FAULTS[fault]
    return rows.assign(**{feature: rows[feature].mask(where, value)})


def fitted(model, reference):
    return SWIFTMonitor(model, max_fit_rows=20_000).fit(
        reference, "departure", time_zone=ZONE, slice_by=["origin"]
    )


def pages(monitor, rows, window="week"):
    found = monitor.track(rows, granularity=window, slice_by=["origin"]).alarms()
    found = found[found.status == NEW]
    return set(zip(found.feature_name, found.slice_value.fillna("all"), strict=True))


@pytest.fixture(scope="module")
def monitor(flights):
    return fitted(flights.model, flights.reference)


@pytest.fixture(scope="module")
def spring(flights):
    return flights.rows[between(flights.rows, "2013-03-11", "2013-04-08")]


def test_a_switch_to_celsius_is_new_drift_and_stays_open_until_it_is_mended(monitor, flights):
    rows = flights.rows[between(flights.rows, "2013-06-03", "2013-11-18")]
    is_celsius = between(rows, "2013-07-01", "2013-08-26")
    rows = rows.assign(temp=rows.temp.mask(is_celsius, (rows.temp - 32) / 1.8))
    report = monitor.track(rows, granularity="week")
    statuses, reasons = (column(report, name, "temp") for name in ("status", "reason"))
    assert statuses[3:12] == [ONGOING, NEW, *[ONGOING] * 7]
    assert not any(column(report, "is_drifted", "temp")[4:6])  # It looks like winter.
    assert set(reasons[4:10]) == {"break"}
    assert "break" not in reasons[12:]
    assert statuses[-1] not in (NEW, ONGOING)


def test_the_summer_can_be_accepted(monitor, flights):
    rows = flights.rows[between(flights.rows, "2013-04-01", "2013-08-19")]
    accept = [{"signal": "all", "date": "2013-07-22", "reason": "Summer"}]
    settings = {"granularity": "week", "slice_by": ["origin"]}
    assert {"temp", "dewp"} <= set(monitor.track(rows, **settings).alarms().feature_name)
    assert monitor.track(rows, accept=accept, **settings).alarms().empty


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("window", ["day", "week"])
def test_a_fault_pages_on_its_feature_and_no_other(monitor, spring, fault, window):
    first = {"day": "2013-04-07", "week": "2013-04-01"}[window]
    faulty = planted(spring, fault, between(spring, first, "2013-04-08"))
    added = pages(monitor, faulty, window) - pages(monitor, spring, window)
    assert {name for name, _ in added} - {"net_shift", "output"} == {FAULTS[fault][0]}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_at_one_airport_pages_there(monitor, spring, fault):
    where = between(spring, "2013-04-01", "2013-04-08") & (spring.origin == "JFK")
    added = pages(monitor, planted(spring, fault, where)) - pages(monitor, spring)
    assert {origin for _, origin in added} - {"all"} == {"JFK"}


@pytest.mark.parametrize("fault", FAULTS)
def test_an_outage_in_the_reference_does_not_hide_its_repeat(flights, spring, fault):
    outage = between(flights.reference, "2013-02-04", "2013-02-11")
    monitor = fitted(flights.model, planted(flights.reference, fault, outage))
    repeat = planted(spring, fault, between(spring, "2013-04-01", "2013-04-08"))
    assert (FAULTS[fault][0], "all") in pages(monitor, repeat)


def test_a_fault_that_the_model_ignores_shows_only_as_values_out_of_range(monitor, spring):
    week = spring[between(spring, "2013-04-01", "2013-04-08")]
    distance = monitor.test(week.assign(distance=week.distance * 10))["distance"]
    assert not distance.is_drifted
    assert distance.out_of_range_share > 0.7
