import copy
import hashlib
import json
import os
from dataclasses import replace

import numpy as np
import pytest

from swift_spark import SwiftError, SWIFTMonitor
from swift_spark.errors import FormatError, StorageError
from swift_spark.scan.worker.trees import BucketTrees
from swift_spark.storage import monitor_file
from swift_spark.storage.redaction import redacted
from tests import support


@pytest.fixture
def saved(tmp_path):
    support.monitor(timed=True, alpha=0.01).save(tmp_path / "new" / "monitor.json")
    return tmp_path / "new" / "monitor.json"


def test_a_loaded_monitor_gives_the_same_report(saved, tmp_path):
    loaded, rows = SWIFTMonitor.load(saved), support.table(3000, 1, days=14, shift=0.2)
    settings = {"granularity": "week", "slice_by": ["shop"], "baseline": "previous"}
    original = support.monitor(timed=True, alpha=0.01)
    assert loaded.track(rows, **settings).table.equals(original.track(rows, **settings).table)
    assert loaded.test(original.summarize(rows)).table.equals(original.test(rows).table)
    assert loaded.bucket_sets_ == original.bucket_sets_
    loaded.save(f"file://{tmp_path}/again.json")
    assert (tmp_path / "again.json").read_bytes() == saved.read_bytes()


def test_the_copy_for_others_has_no_trees_and_judges_the_features_alike(saved, tmp_path):
    whole, rows = SWIFTMonitor.load(saved), support.table(3000, 1, days=14, shift=0.2)
    content = monitor_file.encode(redacted(whole.fit_), whole.settings())
    stored = json.loads(content)["monitor"]["fit"]
    assert (stored["trees"], dict(stored["signals"])["joint"]) == (None, None)
    assert {*stored["reference"][0]["statistics"]} == {"buckets", "outside"}
    (tmp_path / "copy.json").write_bytes(content)
    reduced = SWIFTMonitor.load(tmp_path / "copy.json")
    assert reduced.track(rows).to_pandas().equals(whole.track(rows).to_pandas())
    assert (reduced.test(rows).output, "has no trees" in reduced.notes_[-1]) == (None, True)


@pytest.mark.parametrize("field", BucketTrees._fields)
@pytest.mark.parametrize("damage", [lambda x: x[:-1], lambda x: x + 10**6], ids=["short", "large"])
def test_damaged_trees_are_refused_or_no_longer_match_their_counts(tmp_path, field, damage):
    fit = support.monitor().fit_
    trees = fit.profile.trees._replace(**{field: damage(getattr(fit.profile.trees, field))})
    signals = copy.copy(fit.signals)
    signals.profile = replace(fit.profile, trees=trees)
    content = monitor_file.encode(replace(fit, signals=signals), support.monitor().settings())
    (tmp_path / "m.json").write_bytes(content)
    with pytest.raises(FormatError, match="damaged"):
        SWIFTMonitor.load(tmp_path / "m.json")


def test_peers_and_rhythms_are_kept(tmp_path):
    rows = support.table(16_800)
    rows["x"] += rows.ts.dt.weekday > 4
    rows = rows[(rows.ts.dt.weekday < 6) | (rows.index % 4 == 0)]
    monitor = SWIFTMonitor(support.model()).fit(rows, "ts", slice_by=["shop"])
    monitor.save(tmp_path / "monitor.json")
    loaded = SWIFTMonitor.load(tmp_path / "monitor.json")
    for window in ("day", "week"):
        settings = {"granularity": window, "slice_by": ["shop"], "as_of": "2024-03-22"}
        assert loaded.track(rows, **settings).table.equals(monitor.track(rows, **settings).table)
    assert repr(loaded.backtest_) == repr(monitor.backtest_)
    assert loaded.backtest_.peers == "same weekday"


def test_infinite_values_leave_the_file_valid_json(tmp_path):
    rows = support.table(300).assign(z=np.nan)
    rows.loc[:2, "x"] = [-np.inf, 1e308, np.inf]
    SWIFTMonitor(support.model()).fit(rows).save(tmp_path / "m.json")
    json.loads((tmp_path / "m.json").read_text(), parse_constant=pytest.fail)
    result = SWIFTMonitor.load(tmp_path / "m.json").test(rows.assign(z=1.0))
    assert (result["x"].out_of_range_share, result["z"].out_of_range_share) == (0, 1)


def test_a_failed_save_leaves_the_old_file_whole(saved, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(StorageError, match="No space left"):
        support.monitor().save(saved)
    assert (saved.read_bytes(), os.listdir(saved.parent)) == (before, [saved.name])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "[" * 100_000, "damaged"),
        (lambda text: '{"a": 1}', "not a monitor file"),
        (lambda text: text.replace('"alpha":0.01', '"alpha":0.02'), "checksum"),
        (lambda text: text.replace('"format_version":2', '"format_version":3'), "Upgrade"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(saved, damage, message):
    saved.write_text(damage(saved.read_text()))
    with pytest.raises(FormatError, match=message):
        SWIFTMonitor.load(saved)


def test_layout_and_line_ends_do_not_matter(saved):
    text = json.dumps(json.loads(saved.read_text()), indent=2)
    saved.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert SWIFTMonitor.load(saved).alpha == 0.01


def mutate(body, rng):
    holder, key = body, "fit" if rng.random() < 0.9 else "settings"
    while isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.93:
        holder = holder[key]
        keys = list(holder) if isinstance(holder, dict) else range(len(holder))
        key = keys[rng.integers(len(keys))]
    odd = [None, -1, 0, 2**70, 1e308, "x", "nan", [], {}, [[]], True, holder[key], [holder[key]]]
    if rng.random() < 0.2:
        del holder[key]
    else:
        holder[key] = odd[rng.integers(len(odd))]


@pytest.mark.filterwarnings("ignore")
def test_fuzzed_files_with_a_valid_checksum_raise_only_our_errors(saved):
    document, rng = json.loads(saved.read_text()), np.random.default_rng(0)
    rows, refused = support.table(200, days=2), 0
    trials = int(os.environ.get("FUZZ_TRIALS", 300))
    for _ in range(trials):
        body = copy.deepcopy(document["monitor"])
        mutate(body, rng)
        text = json.dumps(body, separators=(",", ":"), sort_keys=True)
        checksum = hashlib.sha256(text.encode()).hexdigest()
        saved.write_text(json.dumps({**document, "monitor": body, "sha256": checksum}))
        try:
            SWIFTMonitor.load(saved).track(rows, "ts", slice_by=["shop"], baseline="previous")
        except SwiftError:
            refused += 1
    assert trials / 2 < refused < trials
