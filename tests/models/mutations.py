"""Seeded damage to model files."""

import re

import pyarrow as pa
import pyarrow.parquet as pq

TOKEN = re.compile(rb'-?\d[\d.]*(?:[eE][-+]?\d+)?|"[^"\n]*"|[A-Za-z_]+')
NUMBERS = [-1, 0, 1, 2, 3, -2, 7, 40, -40, 2**24, 2**31 - 1, -(2**31)]
ODDITIES = [
    *(str(number).encode() for number in [*NUMBERS, 2**32, 10**19, 0.5, -0.5, 1e39, 1e308]),
    *(b'"%d"' % number for number in NUMBERS),
    *b'nan NaN inf -Infinity 1e999 1_0 null true [] {} [[1]] "" "\\ud800" = : - e \xff \0'.split(),
    *(b"", b" ", b"\n", b"\n\n", b"\t", b"1 1", b"1,1", "\N{ARABIC-INDIC DIGIT THREE}".encode()),
]


def mutate_bytes(content, rng):
    """Overwrite a byte, or drop or repeat a stretch."""
    at, size = rng.randrange(len(content) or 1), rng.choice([1, 4, 60])
    byte = bytes([rng.choice([0, 1, 2, 127, 255, rng.randrange(256)])])
    stretch = content[at : at + size]
    edits = [byte + stretch[1:]] * 4 + [b"", stretch * 2]
    return content[:at] + rng.choice(edits) + content[at + size :]


def mutate_text(content, rng):
    """Mostly swap one token, as this keeps the syntax whole and so reaches furthest."""
    # LightGBM's long list of parameters would otherwise take most of the hits.
    content = re.sub(rb"\n\[(?!categorical_feature)\w+: .*\](?=\n)", b"", content)
    tokens = list(TOKEN.finditer(content))
    if rng.random() < 0.15 or not tokens:
        return mutate_bytes(content, rng)
    start, end = rng.choice(tokens).span()
    new = rng.choice(ODDITIES) if rng.random() < 0.8 else rng.choice(tokens)[0]
    return content[:start] + new + content[end:]


def mutate_parquet(content, rng):
    """Mostly swap one value, or drop or repeat one row or list entry."""
    if rng.random() < 0.15:
        return mutate_bytes(content, rng)
    table = pq.read_table(pa.BufferReader(content))
    parent = rows = table.to_pylist()
    while True:
        key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        value = parent[key]
        if not (value and isinstance(value, dict | list)) or rng.random() < 0.1:
            break
        parent = value
    if isinstance(parent, list) and rng.random() < 0.5:
        parent[key : key + 1] = rng.choice([[], [value, value]])
    elif isinstance(value, float):
        parent[key] = rng.choice([*NUMBERS, None, 0.5, 1e308, float("nan"), float("inf")])
    else:
        parent[key] = rng.choice([*NUMBERS, None]) if isinstance(value, int) else None
    sink = pa.BufferOutputStream()
    schema = pa.schema([(field.name, field.type) for field in table.schema])
    try:
        pq.write_table(pa.Table.from_pylist(rows, schema), sink)
    except (pa.ArrowException, TypeError):  # A null where the schema allows none.
        return mutate_bytes(content, rng)
    return sink.getvalue().to_pybytes()


def mutate(path, rng):
    """Damage a file in the way that suits its format."""
    kinds = {".parquet": mutate_parquet, ".ubj": mutate_bytes}
    content = kinds.get(path.suffix, mutate_text)(path.read_bytes(), rng)
    path.write_bytes(content)
