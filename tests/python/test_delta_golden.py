"""Tables that Spark wrote scan to their expected rows, before and after Meander rewrites them."""

import datetime as dt
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_logs import golden
from support import SHARED, assert_same_rows, error, fingerprint, report, run, scan

ARCHIVES = (SHARED / "data" / "delta-golden").glob("*.tar.zst")
NAMES = sorted(path.name.removesuffix(".tar.zst") for path in ARCHIVES) or ["missing"]
REFUSALS = {
    "deltalog-invalid-protocol-version": (4, "reader version 99"),
    "deltalog-state-reconstruction-from-checkpoint-missing-metadata": (5, "no metaData"),
    "deltalog-state-reconstruction-from-checkpoint-missing-protocol": (5, "no schema"),
    "deltalog-state-reconstruction-without-metadata": (5, "no metaData"),
    "deltalog-state-reconstruction-without-protocol": (5, "no protocol"),
    "versions-not-contiguous": (5, "00000000000000000001.json is missing"),
}


def partition_columns(table):
    files = report("files", table)["files"]
    return set(files[0]["partition"]) if files else set()


def expected_rows(table, schema):
    parts = sorted((table.parent / "expected").glob("*.parquet"))
    files = (pq.ParquetFile(part, coerce_int96_timestamp_unit="us") for part in parts)
    rows = pa.concat_tables(file.read() for file in files)
    assert rows.column_names == schema.names
    rows = rows.cast(schema)
    if table.parent.name != "data-reader-partition-values":
        return rows
    # Spark read this partition column in the US Pacific zone, which the log doesn't record.
    zone, field = ZoneInfo("America/Los_Angeles"), schema.field("as_timestamp")
    times = rows[field.name].to_pylist()
    local = [time and time.astimezone(zone).replace(tzinfo=dt.UTC) for time in times]
    return rows.set_column(schema.names.index(field.name), field, pa.array(local, field.type))


@pytest.mark.parametrize("name", [name for name in NAMES if name not in REFUSALS])
def test_valid_table(shared, tmp_path, name):
    table = golden(shared, name, tmp_path)
    rows = scan(table)
    partitions = partition_columns(table)
    expected = expected_rows(table, rows.schema)
    assert_same_rows(rows, expected)
    assert report("verify", table)["rows"] == rows.num_rows

    flat = [f.name for f in rows.schema if not pa.types.is_nested(f.type)]
    columns = [f"`{column}`" for column in flat if column not in partitions]
    if columns:
        run("convert", table, "--columns", ",".join(columns[:3]))
        run("optimize", table)
        assert report("status", table)["staging"]["files"] == 0
        assert_same_rows(scan(table), expected)
        run("verify", table)


@pytest.mark.parametrize("name", REFUSALS)
def test_invalid_table(shared, tmp_path, name):
    table = golden(shared, name, tmp_path)
    before = fingerprint(table)
    code, words = REFUSALS[name]
    for command in ["scan"], ["convert", "--columns", "id"], ["vacuum"], ["verify"]:
        assert words in error(*command, table, code=code)
    assert fingerprint(table) == before
