"""A pruned scan equals DuckDB's full scan, over random types, nulls, layouts and filters.

MEANDER_SEEDS=500 runs more of them.
"""

import datetime as dt
import math
import os
import random
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake
from support import assert_same_rows, report, run, scan

ROWS, FILTERS = 600, 10
EPOCH = dt.datetime(2000, 1, 1)


def integers(bits):
    low, high = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
    return lambda r: r.choice([low, high, r.randint(-20, 20), r.randint(low, high)])


def reals(r):
    special = [math.nan, math.inf, -math.inf, -0.0, 0.0]
    return r.choice(special) if r.random() < 0.1 else r.randint(-4000, 4000) / 8


def decimals(digits, scale):
    def draw(r):
        most = 10 ** r.randint(1, digits) - 1
        return Decimal(f"{r.choice([most, r.randint(-most, most)])}e-{scale}")

    return draw


def texts(r):
    return r.choice(["", "", "p" * 70]) + "".join(r.choices("ab'%é日\U0001f600", k=r.randint(0, 4)))


def moments(zone):
    return lambda r: (EPOCH + dt.timedelta(microseconds=r.randint(-9999, 9999))).replace(
        tzinfo=zone
    )


TYPES = [
    (pa.bool_(), lambda r: r.random() < 0.5),
    (pa.int8(), integers(8)),
    (pa.int16(), integers(16)),
    (pa.int32(), integers(32)),
    (pa.int64(), integers(64)),
    (pa.float32(), reals),
    (pa.float64(), reals),
    (pa.decimal128(7, 2), decimals(7, 2)),
    (pa.decimal128(18, 0), decimals(18, 0)),
    (pa.decimal128(30, 6), decimals(30, 6)),
    (pa.string(), texts),
    (pa.date32(), lambda r: EPOCH.date() + dt.timedelta(days=r.randint(-20000, 20000))),
    (pa.timestamp("us"), moments(None)),
    (pa.timestamp("us", "UTC"), moments(dt.UTC)),
]


def literal(value):
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and not math.isfinite(value):
        return "'" + str(value).replace("nan", "NaN").replace("inf", "Infinity") + "'"
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, int | float):
        return str(value)
    return "'" + str(value).replace("'", "''") + "'"


def random_rows(r):
    """The rows, and for each column the values that its filters may use."""
    columns, pools = {"id": pa.array(range(ROWS))}, {}
    for name in "abcd":
        kind, draw = r.choice(TYPES)
        pool = [draw(r) for _ in range(r.choice([2, 20, 300]))]
        null_share = r.choice([0, 0, 0.1, 0.9])
        values = [None if r.random() < null_share else r.choice(pool) for _ in range(ROWS)]
        columns[name] = pa.array(values, kind)
        pools[name] = pool + [draw(r) for _ in range(3)]
    columns["part"] = pa.array(r.choices(["x", "y z", None], k=ROWS))
    pools["part"] = ["x", "y z", "w"]
    rows = pa.table(columns).sort_by([(name, "ascending") for name in r.sample("abcd", 2)])
    absent = pa.array([r.random() < 0.05 for _ in range(ROWS)])
    nest = pa.StructArray.from_arrays([rows["d"].combine_chunks()], ["d"], mask=absent)
    pools["nest.d"] = pools.pop("d")
    return rows.drop_columns("d").append_column("nest", nest), pools


def random_filter(r, pools, depth=2):
    if depth and r.random() < 0.5:
        left, right = (random_filter(r, pools, depth - 1) for _ in range(2))
        return f"{r.choice(['', '', 'not '])}(({left}) {r.choice(['and', 'or'])} ({right}))"
    name = r.choice(list(pools))
    first, second, third = r.choices(pools[name], k=3)
    negated = r.choice(["", "not "])
    forms = [
        *(f"{operator} {literal(first)}" for operator in ("=", "<>", "<", "<=", ">", ">=")),
        f"{negated}between {literal(first)} and {literal(second)}",
        f"{negated}in ({literal(first)}, {literal(second)}, {r.choice([literal(third), 'null'])})",
        f"is {negated}null",
    ]
    if isinstance(first, str):
        patterns = [first[:-1] + "%", "%" + first[-1:], first[:-1] + "_"]
        forms += [f"{negated}like {literal(pattern)}" for pattern in patterns]
    return f"{name} {r.choice(forms)}"


def write_folder(r, table, rows):
    table.mkdir()
    for first in range(0, ROWS, 200):
        pq.write_table(
            rows.slice(first, 200),
            table / f"{first}.parquet",
            row_group_size=r.choice([50, 200]),
            write_batch_size=10,
            data_page_size=1,
            data_page_version=r.choice(["1.0", "2.0"]),
            use_dictionary=r.random() < 0.5,
            write_page_index=r.random() < 0.8,
        )


def write_delta(r, table, rows):
    partition_by = r.choice([None, ["part"]])
    for first in range(0, ROWS, 150):
        write_deltalake(table, rows.slice(first, 150), mode="append", partition_by=partition_by)


def write_half_optimized(r, table, rows):
    r.choice([write_folder, write_delta])(r, table, rows)
    columns = ",".join(r.sample(["a", "b", "c", "nest.d"], r.randint(1, 3)))
    curve = r.choice(["hilbert", "zorder"])
    run("convert", table, "--columns", columns, "--cube-size", 25, "--curve", curve)
    run("optimize", table, "--fraction", r.choice([0.5, 1]))


@pytest.mark.parametrize("seed", range(int(os.environ.get("MEANDER_SEEDS", "6"))))
@pytest.mark.parametrize("write", [write_folder, write_delta, write_half_optimized])
def test_a_pruned_scan_equals_a_full_one(tmp_path, write, seed):
    r = random.Random(f"{write.__name__}{seed}")
    rows, pools = random_rows(r)
    table = tmp_path / "table"
    write(r, table, rows)
    filters = [random_filter(r, pools) for _ in range(FILTERS)]
    # As selected values, the filters cannot be pushed into any statistics.
    with duckdb.connect(config={"threads": 1}) as database:
        database.register("source", rows)
        database.execute("pragma disable_optimizer")
        truths = pa.table(database.sql(f"select {', '.join(filters)} from source"))
    for where, truth in zip(filters, truths.columns, strict=True):
        print(where)
        expected = rows.filter(truth)
        select = ["id", *r.sample(rows.column_names[1:], r.randint(0, 5))]
        actual = scan(table, "--where", where, "--select", ",".join(select))
        assert_same_rows(actual, expected.select(select))
        assert report("scan", table, "--where", where, "--count")["rows"] == expected.num_rows
        plan = report("explain", table, "--where", where)
        assert expected.num_rows <= plan["rows_read"] <= plan["rows_total"] == ROWS
