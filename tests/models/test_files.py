"""Model files in older and newer layouts, past the limits, and damaged."""

import json
import random
import re
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from sklearn.tree import DecisionTreeClassifier

from swift_spark import SwiftError, SWIFTMonitor
from swift_spark.base import limits
from swift_spark.errors import LimitError, ModelError
from swift_spark.models.readers.cuts import above_float32, at_float32
from tests.models.helpers import explain, proven, read
from tests.models.mutations import mutate
from tests.models.zoo import STORES_LABELS, table, xgboost


def fit(case, path):
    return SWIFTMonitor(path, n_synthetic=2, **case.settings).fit(case.rows[:50])


def test_cuts_are_the_first_numbers_that_round_past_a_threshold():
    bits = np.random.default_rng(0).integers(2**32, size=5000).astype(np.uint32).view(np.float32)
    edges = np.array([0, 1e-45, -1e-45, 1, 3.4028235e38, -3.4028235e38, np.inf], np.float32)
    narrow = np.concatenate([bits[np.isfinite(bits)], edges])
    wide = narrow[:-1].astype(np.float64) * np.resize([1, 1 - 1e-9], len(narrow) - 1)
    with np.errstate(over="ignore"):
        for cuts, right in (
            (at_float32(narrow), lambda x: x.astype(np.float32) >= narrow),
            (above_float32(wide), lambda x: x.astype(np.float32) > wide),
        ):
            assert right(cuts).all()
            assert not right(np.nextafter(cuts, -np.inf)).any()


@pytest.mark.parametrize("release", ["3.2", "3.3", "3.4"])
def test_dart_weights_are_found_wherever_a_release_keeps_them(zoo, tmp_path, release):
    case = zoo("xgboost-dart-json")
    document = json.loads(case.model.read_text())
    outer = document["learner"]["gradient_booster"]
    model = outer.get("gbtree", outer)["model"]
    weights = {"weight_drop": outer.get("weight_drop") or model.pop("weight_drop")}
    assert min(weights["weight_drop"]) < 1
    document["learner"]["gradient_booster"] = {
        "3.2": {"name": "dart", "gbtree": {"name": "gbtree", "model": model}, **weights},
        "3.3": {"name": "gbtree", "model": model, **weights},
        "3.4": {"name": "gbtree", "model": model | weights},
    }[release]
    (path := tmp_path / "model.json").write_text(json.dumps(document))
    raw = explain(proven(replace(case, model=path).read()), case.rows)[0]
    np.testing.assert_allclose(raw[:, 0], case.raw(case.rows), atol=1e-5)


def test_a_file_uri_and_windows_line_ends_are_read(zoo, tmp_path):
    case = zoo("lightgbm-zero-as-missing")
    (path := tmp_path / "model.txt").write_bytes(case.model.read_bytes().replace(b"\n", b"\r\n"))
    raw = explain(proven(replace(case, model=path.as_uri()).read()), case.rows)[0]
    np.testing.assert_allclose(raw[:, 0], case.raw(case.rows))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["lightgbm-zero-as-missing", "xgboost-dart-json"])
def test_a_byte_order_mark_is_passed_over(zoo, tmp_path, name, encoding):
    case = zoo(name)
    (path := tmp_path / "model").write_text(case.model.read_text(), encoding=encoding)
    assert_reads_as(case, path)


def assert_reads_as(case, path):
    raw = explain(proven(replace(case, model=path).read()), case.rows)[0]
    np.testing.assert_allclose(raw, case.raw(case.rows).reshape(raw.shape), atol=1e-5)


def as_in_xgboost_1_7(case, path, **wrapper):
    document = json.loads(case.model.read_text())
    del document["learner"]["gradient_booster"]["model"]["iteration_indptr"]
    document["learner"]["attributes"]["scikit_learn"] = json.dumps({"missing": np.nan} | wrapper)
    path.write_text(json.dumps(document | {"version": [1, 7, 6]}))
    return path


def test_xgboost_1_7_stops_at_its_best_round_without_round_boundaries(tmp_path):
    options = {"n_estimators": 30, "early_stopping_rounds": 2, "num_parallel_tree": 2}
    case = xgboost(tmp_path, form="json", labels=False, **options)
    assert_reads_as(case, as_in_xgboost_1_7(case, tmp_path / "old.json"))


def test_the_sentinel_that_xgboost_1_7_wrote_is_used(zoo, tmp_path):
    case = zoo("xgboost-zero-sentinel-json")
    path = as_in_xgboost_1_7(case, tmp_path / "old.json", missing=0.0)
    assert_reads_as(replace(case, settings={"feature_names": list(case.rows)}), path)


def test_xgboosts_binary_format_is_read_as_long_as_xgboost_reads_it(tmp_path):
    rows, y = table(labels=False)
    model = xgb.XGBRegressor(n_estimators=2).fit(rows, y)
    path = tmp_path / "model.bin"
    if not STORES_LABELS:  # The release that began to store labels dropped this format.
        path.write_bytes(model.get_booster().save_raw("deprecated"))
        raw = explain(proven(read(path, feature_names=list(rows))), rows)[0]
        np.testing.assert_allclose(raw[:, 0], model.predict(rows), atol=1e-5)
    path.write_bytes(b"binf" + bytes(20))
    with pytest.raises(ModelError, match=r"old binary format.*save it as JSON"):
        read(path)


def test_nodes_that_a_refresh_left_without_cover_are_read():
    rows, y = table(labels=False)
    booster = xgb.train({"max_depth": 4}, xgb.DMatrix(rows, y), 4)
    some = xgb.DMatrix(rows[rows.n > 1], y[rows.n > 1])
    booster = xgb.train(
        {"process_type": "update", "updater": "refresh"}, some, 4, xgb_model=booster
    )
    forest = proven(read(booster))
    assert not forest.trees[0].cover.all()
    raw = explain(forest, rows)[0][:, 0]
    np.testing.assert_allclose(raw, booster.predict(xgb.DMatrix(rows)), atol=1e-5)


# LightGBM 2.0.6 kept the base score in a tree like this.
EMPTY_TREE = """
Tree=6
num_leaves=2
num_cat=0
split_feature=0
threshold=0
decision_type=2
left_child=-1
right_child=-2
leaf_parent=0 0
leaf_value=0 0
leaf_count=0 0
internal_count=0

"""


def test_early_lightgbm_2_is_read_back_to_where_lightgbm_reads_it(zoo, tmp_path):
    case, path = zoo("lightgbm-zero-as-missing"), tmp_path / "old.txt"
    text = case.model.read_text().replace("\nend of trees\n", EMPTY_TREE)
    text = text.replace("feature_importances:", "feature importances:")
    path.write_text(re.sub(r"(?s)\nparameters:.*end of parameters", "", text))
    assert_reads_as(case, path)
    path.write_text(text.replace(EMPTY_TREE, EMPTY_TREE.replace("num_cat=0\n", "")))
    with pytest.raises(ModelError, match=r"saved by LightGBM before 2\.0\.6"):
        read(path)


def chain(depth=1, features=1, trees=1, classes=1, categories=0):
    """Return the text of a LightGBM model whose trees only ever split their right child."""

    def line(key, values):
        return f"{key}={' '.join(map(str, values))}\n"

    tree = (
        f"num_leaves={depth + 1}\nnum_cat=0\n"
        + line("split_feature", [0] * depth)
        + line("threshold", range(1, depth + 1))
        + line("decision_type", [2] * depth)
        + line("left_child", [~i for i in range(depth)])
        + line("right_child", [*range(1, depth), ~depth])
        + line("leaf_value", range(depth + 1))
        + line("leaf_count", [1] * (depth + 1))
        + line("internal_count", range(depth + 1, 1, -1))
    )
    return (
        f"tree\nversion=v3\nnum_class={classes}\nnum_tree_per_iteration={classes}\n"
        f"max_feature_idx={features - 1}\n"
        + line("feature_names", (f"f{i}" for i in range(features)))
        + line("feature_infos", ["[0:1]"] * features)
        + "".join(f"\nTree={i}\n{tree}" for i in range(trees * classes))
        + f"\nend of trees\npandas_categorical:{[list(range(categories))] if categories else []}\n"
    )


LIMITS = {
    "features": limits.FEATURES,
    "trees": limits.TREES,
    "depth": limits.DEPTH,
    "categories": limits.CATEGORIES,
    "classes": limits.CLASSES,
}


@pytest.mark.parametrize("what", LIMITS)
def test_a_model_just_past_a_limit_is_refused(tmp_path, what):
    limit = LIMITS[what]
    (path := tmp_path / "model.txt").write_text(chain(**{what: limit.most + 1}))
    with pytest.raises(LimitError, match=f"more than {limit.most:,} {limit.unit}"):
        SWIFTMonitor(path).fit(pd.DataFrame({"f0": [0.0, 1.0]}))


@pytest.mark.parametrize("what", ["features", "depth", "categories", "classes"])
def test_a_model_at_a_limit_is_read(tmp_path, what):
    (path := tmp_path / "model.txt").write_text(chain(**{what: LIMITS[what].most}))
    assert len(proven(read(path)).features) == (limits.FEATURES.most if what == "features" else 1)


def test_a_fitted_object_past_a_limit_is_refused():
    classes = np.arange(limits.CLASSES.most + 1).repeat(3)
    with pytest.raises(LimitError, match="classes"):
        read(DecisionTreeClassifier().fit(classes[:, None], classes))


@pytest.mark.parametrize(
    ("name", "pattern", "replacement"),
    [
        ("xgboost-pruned-json", rb'("split_indices":\[)\d+', rb"\1-1"),
        ("xgboost-pruned-json", rb'("left_children":\[)\d+', rb"\g<1>0"),
        ("xgboost-pruned-json", rb'("tree_info":\[)\d+', rb"\g<1>9"),
        ("xgboost-pruned-json", rb'("base_score":")[^"]+', rb"\1nan"),
        ("xgboost-multiclass-json", rb'("categories":\[)\d+', rb"\1-1"),
        ("xgboost-poisson-ubj", rb"(trees\[#L)\0", b"\\1\x7f"),
        ("lightgbm-rf-file", rb"(split_feature=)\d+", rb"\1-1"),
        ("lightgbm-rf-file", rb"(left_child=)\S+", rb"\g<1>0"),
        ("lightgbm-rf-file", rb"(leaf_count=)\d+", rb"\g<1>1_0"),
        ("lightgbm-rf-file", rb'"fig"', rb"null"),
        ("lightgbm-rf-file", rb'"fig"', rb'"\\ud800"'),
        ("lightgbm-rf-file", rb"(?s)Tree=3.*", rb""),
    ],
)
def test_damage_is_refused_before_native_code_meets_it(zoo, tmp_path, name, pattern, replacement):
    case = zoo(name)
    damaged = re.sub(pattern, replacement, case.model.read_bytes(), count=1)
    (path := tmp_path / "model").write_bytes(damaged)
    with pytest.raises(ModelError):
        fit(case, path)


@pytest.mark.parametrize(
    ("name", "rounds"),
    [
        ("lightgbm-multiclass-file", 150),
        ("xgboost-dart-json", 150),
        ("xgboost-poisson-ubj", 150),
        pytest.param("mllib-gbt-saved", 15, marks=pytest.mark.classic),
    ],
)
def test_random_damage_raises_nothing_but_a_swift_error(zoo, tmp_path, name, rounds):
    case, survivors = zoo(name), 0
    source = Path(case.model)
    copy = tmp_path / "copy"
    # Without their checksums, damaged files get as far as Spark's parsers.
    shutil.copytree(source.parent, copy, ignore=shutil.ignore_patterns("*.crc", "_SUCCESS"))
    files = sorted(path for path in copy.rglob("*") if path.is_file())
    for seed in range(rounds):
        rng = random.Random(seed)
        original = (path := rng.choice(files)).read_bytes()
        mutate(path, rng)
        with suppress(SwiftError):
            fit(case, copy / source.name)
            survivors += 1
        path.write_bytes(original)
    assert 0 < survivors < rounds
