"""Other engines read the Parquet files that Meander writes, and prune rightly with them."""

import datetime as dt
import os
from decimal import Decimal

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from deltalake import convert_to_deltalake
from support import delta_rows, run, scan

ROWS = 20_000  # More than one page.
MINUTE = 60_000_000


def rewrite(rows, folder, *arguments, **options):
    source, output = folder / "source.parquet", folder / "out" / "rows.parquet"
    output.parent.mkdir(exist_ok=True)
    output.unlink(missing_ok=True)
    pq.write_table(rows, source)
    run("scan", source, "--output", output, "--threads", 1, *arguments, **options)
    return output


def chunks(path):
    metadata = pq.read_metadata(path)
    assert metadata.num_row_groups == 1
    columns = map(metadata.row_group(0).column, range(metadata.num_columns))
    return {column.path_in_schema: column for column in columns}


def flat_columns():
    """Each type, with values that call for each encoding."""
    random = np.random.default_rng(1)
    small = random.integers(-100, 100, ROWS)
    large = random.integers(-(2**63), 2**63 - 1, ROWS)
    walk = np.cumsum(small)
    return {
        "flag": pa.array(small > 0),
        "byte": pa.array(small, pa.int8()),
        "short": pa.array(large.astype(np.int16)),
        "integer": pa.array(large.astype(np.int32)),
        "wrapping": pa.array((np.arange(ROWS) * 1_000_003 + small).astype(np.int32)),
        "long": pa.array(large),
        "wide_steps": pa.array(large >> 9),
        "extremes": pa.array(np.where(small > 0, 2**63 - 1, -(2**63))),
        "coarse_extremes": pa.array(large >> 44 << 44),
        "constant": pa.array(np.full(ROWS, 7)),
        "skewed": pa.array(random.zipf(2.0, ROWS) % 30),
        "pairs": pa.array(np.repeat(large[::2] >> 20, 2)),
        "narrow_pairs": pa.array(np.repeat(large[::2].astype(np.int32), 2)),
        "walk": pa.array(walk),
        "float": pa.array(random.random(ROWS, np.float32)),
        "double": pa.array(small / 7),
        "date": pa.array(walk.astype(np.int32), pa.date32()),
        "minutes": pa.array(np.cumsum(small + 90) * MINUTE, pa.timestamp("us", "UTC")),
        "local": pa.array(large >> 12, pa.timestamp("us")),
        "cents": pa.array([Decimal(int(n)) / 100 for n in walk], pa.decimal128(9, 2)),
        "money": pa.array([Decimal(int(n)) / 100 for n in large >> 8], pa.decimal128(18, 2)),
        "huge": pa.array([int(n) * 10**18 for n in large], pa.decimal128(38, 0)),
        "few_huge": pa.array([int(n) for n in small], pa.decimal128(20, 0)),
        "word": pa.array(["é" * (n % 5) for n in small]),
        "text": pa.array([f"{n:x}"[: 5 + n % 9] for n in large.tolist()]),
        "url": pa.array([f"https://example.org/items/{n:06}" for n in range(ROWS)]),
        "binary": pa.array([n.tobytes()[: n % 9] for n in large]),
    }


@pytest.fixture(scope="module")
def flat():
    columns = flat_columns()
    position = np.arange(ROWS)
    scattered = np.random.default_rng(2).random(ROWS) < 0.2
    masks = {"some": scattered, "late": scattered | (position < 10_500), "one": position != 15_000}
    for name, values in list(columns.items()):
        for label, mask in masks.items():
            columns[f"{name}_{label}"] = pc.if_else(mask, pa.scalar(None, values.type), values)
    return pa.table({**columns, "empty": pa.nulls(ROWS, pa.string())})


def nested_rows():
    random = np.random.default_rng(3)

    def value(kind):
        if random.random() < 0.15:
            return None
        if pa.types.is_struct(kind):
            return {field.name: value(field.type) for field in kind}
        count = int(random.integers(4))
        if pa.types.is_map(kind):
            return [(f"k{n}", value(kind.item_type)) for n in range(count)]
        if pa.types.is_list(kind):
            return [value(kind.value_type) for _ in range(count)]
        return "x" * count if kind == pa.string() else count

    point = pa.struct([("x", pa.int32()), ("tags", pa.list_(pa.string()))])
    kinds = {
        "list": pa.list_(pa.int64()),
        "lists": pa.list_(pa.list_(pa.float64())),
        "struct": pa.struct([("point", point), ("name", pa.string())]),
        "map": pa.map_(pa.string(), pa.list_(point)),
    }
    rows = pa.table({n: pa.array([value(k) for _ in range(500)], k) for n, k in kinds.items()})
    return rows.take(random.integers(500, size=ROWS))


def assert_engines_read(path, rows):
    assert pq.read_table(path, page_checksum_verification=True).equals(rows)
    assert duckdb.read_parquet(str(path)).to_arrow_table().cast(rows.schema).equals(rows)
    assert pl.read_parquet(path).equals(pl.read_parquet(path.parent.parent / "source.parquet"))


@pytest.mark.parametrize("codec", ["zstd", "zstd:5", "snappy", "lz4", "gzip", "none"])
def test_engines_read_every_type_and_encoding(flat, tmp_path, codec):
    rows = flat if codec == "zstd" else flat.select(range(0, flat.num_columns, 7))
    assert_engines_read(rewrite(rows, tmp_path, "--compression", codec), rows)


def test_engines_read_nested_columns(tmp_path):
    rows = nested_rows()
    assert_engines_read(rewrite(rows, tmp_path), rows)


@pytest.mark.parametrize("count", [0, 1, 2, 257])
def test_engines_read_few_rows(flat, tmp_path, count):
    rows = flat.slice(0, count)
    assert_engines_read(rewrite(rows, tmp_path), rows)


def test_delta_rs_reads_every_type_and_nesting(flat, tmp_path):
    rows = flat.append_column("position", pa.array(np.arange(ROWS)))
    nested = nested_rows()
    for name in nested.column_names:
        rows = rows.append_column(name, nested[name])
    folder = rewrite(rows, tmp_path).parent
    convert_to_deltalake(folder)
    actual = delta_rows(folder)
    assert actual.cast(rows.schema).sort_by("position").equals(rows)


def test_the_portable_code_writes_the_same_bytes(flat, tmp_path):
    fast = rewrite(flat, tmp_path).read_bytes()
    (tmp_path / "portable").mkdir()
    portable = rewrite(flat, tmp_path / "portable", env={**os.environ, "MEANDER_SIMD": "off"})
    assert portable.read_bytes() == fast


def test_chunks_have_exact_statistics_a_page_index_and_a_fitting_encoding(flat, tmp_path):
    columns = {}
    for half in (flat.column_names[::2], flat.column_names[1::2]):  # Each fits one row group.
        columns |= chunks(rewrite(flat.select(half), tmp_path))
    for name, chunk in columns.items():
        assert chunk.has_column_index
        assert chunk.has_offset_index
        assert chunk.statistics.null_count == flat[name].null_count
        bounds = pc.min_max(flat[name]).as_py()
        assert (chunk.statistics.min, chunk.statistics.max) == (bounds["min"], bounds["max"]), name
    expected = {
        "long": "PLAIN",
        "double": "RLE_DICTIONARY",
        "word": "RLE_DICTIONARY",
        "walk": "DELTA_BINARY_PACKED",
        "minutes": "DELTA_BINARY_PACKED",
        "text": "DELTA_LENGTH_BYTE_ARRAY",
        "url": "DELTA_BYTE_ARRAY",
    }
    assert {name: columns[name].encodings[-1] for name in expected} == expected
    assert columns["pairs"].total_compressed_size < 4 * ROWS  # Packed, they take 5.6 bytes each.


def test_awkward_bounds_stay_bounds(tmp_path):
    texts = ["é" * 100, "\U0010ffff" * 40 + "z"]
    rows = pa.table(
        {"zero": [0.0, 0.0], "nan": [1.0, np.nan], "text": texts, "cut": ["é" * 99] * 2}
    )
    path = rewrite(rows, tmp_path)
    columns = chunks(path)
    assert (str(columns["zero"].statistics.min), str(columns["zero"].statistics.max)) == (
        "-0.0",
        "0.0",
    )
    assert not columns["nan"].statistics.has_min_max
    assert duckdb.read_parquet(str(path)).filter("nan > 5").count("*").fetchall() == [(1,)]
    for name in ("text", "cut"):
        bounds = columns[name].statistics
        assert all(bounds.min <= text <= bounds.max for text in rows[name].to_pylist())
    assert len(columns["cut"].statistics.max) <= 32


def test_delta_rs_prunes_pages_without_losing_rows(tmp_path):
    position = np.arange(50_000)
    rows = pa.table(
        {
            "n": pa.array(position, mask=(position > 5_000) & (position < 20_000)),
            "s": [f"{n:06}" + "." * 80 for n in position],
            "d": pa.array(position.astype(np.int32), pa.date32()),
        }
    )
    folder = rewrite(rows, tmp_path).parent
    convert_to_deltalake(folder)
    day = dt.date(1970, 1, 1) + dt.timedelta(41_000)
    counts = {
        "n between 24990 and 25010": 21,
        "n is null": 14_999,
        f"s = '049999{'.' * 80}'": 1,
        f"d >= date '{day}'": 9_000,
    }
    assert {where: delta_rows(folder, where=where).num_rows for where in counts} == counts


@pytest.mark.parametrize("first", [dt.date(1, 1, 1), [dt.datetime(1, 1, 1, tzinfo=dt.UTC)]])
def test_spark_is_told_that_the_calendar_is_gregorian(tmp_path, first):
    rows = pa.table({"v": [first]})
    path = rewrite(rows, tmp_path)
    assert pq.read_metadata(path).metadata == {b"org.apache.spark.version": b"3.1.0"}
    assert pq.read_table(path).to_pylist() == scan(path).to_pylist() == rows.to_pylist()


def test_a_flipped_bit_fails_the_checksum(flat, tmp_path):
    path = rewrite(flat.select(["long"]), tmp_path)
    data = bytearray(path.read_bytes())
    data[1000] ^= 1
    path.write_bytes(data)
    with pytest.raises(OSError, match="CRC"):
        pq.read_table(path, page_checksum_verification=True)


def test_clustered_flights_are_no_larger_than_from_duckdb(flights_rows, tmp_path):
    rows = flights_rows.slice(0, 500_000).sort_by([("distance", "ascending")]).slice(0, 65_536)
    theirs = tmp_path / "duckdb.parquet"
    duckdb.from_arrow(rows).query(
        "rows", f"copy rows to '{theirs}' (compression zstd, compression_level 1)"
    )
    assert rewrite(rows, tmp_path).stat().st_size <= theirs.stat().st_size
