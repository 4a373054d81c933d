"""A new kind of signal is one definition and one registration."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from swift_spark import SWIFTMonitor
from swift_spark.counts.codec import unpack
from swift_spark.errors import FormatError
from swift_spark.scan.worker.accumulators import Accumulator
from swift_spark.signals import registry
from swift_spark.signals.signal import Moves, Signal
from tests import support
from tests.app.lake import DAILY, day, text_of


def kind_of_signal():
    """Defined in a function, it travels to executors by value, as the package's own kinds do."""

    class Agreements(Accumulator):
        name, size = "x and z agree", 1

        def mark(self, rows):
            return {0: rows.values[0] * rows.values[1] > 0}

    class Agreement(Signal):
        """The share of rows in which the first two features have the same sign."""

        kind, names, spread, accumulators = "agreement", ["signs"], 0.5, [Agreements()]

        def measure(self, pairs):
            before, after = (x[Agreements.name][:, 0] for x in (pairs.before, pairs.after))
            shifts = (after / pairs.n_after - before / pairs.n_before)[:, None, None]
            return Moves(np.abs(shifts), shifts)

        def p_values(self, pair, moves, settings):
            error = self.spread * np.sqrt(1 / pair.n_before + 1 / pair.n_after)
            return 2 * stats.norm.sf(moves.scores[0, 0] / error)

        def sentence(self, baseline, current, move):
            return f"the signs agree in {move.shift:+.0%} of rows"

    return Agreement


def n_agreeing(rows):
    return int((rows.x * rows.z > 0).sum())


def joined_wrongly(rows):
    return rows.assign(z=np.copysign(rows.z, rows.x))


@pytest.fixture
def register():
    before = list(registry.KINDS)
    yield lambda: registry.KINDS.append(kind_of_signal())
    registry.KINDS[:] = before


def fit_into(lake):
    monitor = SWIFTMonitor(support.model()).fit(support.table(16_800), "ts", slice_by=["shop"])
    monitor.save(lake.folder / "monitor.json")


def test_it_shows_in_the_scan_the_stored_tables_and_the_displays(spark, lake, register, capsys):
    register()
    fit_into(lake)
    days = [day(0), joined_wrongly(day(1))]
    lake.hold(*days)
    assert lake.exit_code(2, report=lake.folder / "page.html", **DAILY) == 3

    counts, results = (
        x.where("slice_key IS NULL").orderBy("window_start") for x in lake.tables(spark)
    )
    stored = [unpack(bytes(row.counts)) for row in counts.where("n_rows > 0").collect()]
    assert [each["x and z agree"][0] for each in stored] == [*map(n_agreeing, days)]
    rows = results.where("kind = 'agreement'").collect()
    shift = n_agreeing(days[1]) / 300 - n_agreeing(support.table(16_800)) / 16_800
    assert [row.status for row in rows] == ["ok", "new drift"]
    assert (rows[1].shift, rows[1].threshold_rule) == (pytest.approx(shift), "usual level")

    shown = capsys.readouterr().out
    assert shown.startswith("Drift on 2024-04-02: combination of features and signs.")
    for text in (shown, (lake.folder / "page.html").read_text()):
        assert f"the signs agree in {shift:+.0%} of rows" in text


@pytest.mark.classic
def test_an_older_monitor_asks_for_a_refit_which_keeps_its_history(lake, register):
    lake.hold(*map(day, range(6)))
    lake.run(6, **DAILY)
    register()
    with pytest.warns(UserWarning, match="older than the signal 'agreement'. Fit it again"):
        assert "Fit it again" in text_of(lake.run(6, **DAILY))

    fit_into(lake)
    lake.hold(*map(day, range(2, 7)))
    found = lake.run(7, **DAILY).to_pandas(model_rows=True)
    found = found.query("slice_key.isna()").set_index("feature_name")
    assert found.status["x"].tolist() == ["ok"] * 7
    assert found.status["signs"].tolist() == ["no data"] * 2 + ["ok"] * 5
    assert pd.isna(found.is_drifted["signs"]).tolist() == [True] * 2 + [False] * 5

    registry.KINDS.pop()
    with pytest.raises(FormatError, match=r"watches \['agreement'\]. Upgrade"):
        SWIFTMonitor.load(lake.folder / "monitor.json")
