"""Checking and measuring what a rewrite left, with tools other than Meander."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Dataset
from deltalake import DeltaTable
from harness import SHARED, link_copy, meander, measure


def converted_copy(dataset: Dataset, target: Path) -> Path:
    meander("convert", link_copy(dataset.folder(), target), *dataset.layout())
    return target


def live_files(table: Path) -> list[Path]:
    if not (table / "_delta_log").is_dir():
        return sorted(table.rglob("*.parquet"))
    actions = pa.table(DeltaTable(table).get_add_actions(flatten=True))
    return [table / unquote(path) for path in actions["path"].to_pylist()]


def digest(table: Path) -> Any:
    """The number of rows and a sum of their hashes, which ignores their order."""
    files = [str(file) for file in live_files(table)]
    with duckdb.connect() as connection:
        rows = connection.read_parquet(files, hive_partitioning=True)
        columns = ", ".join(f'"{name}"' for name in sorted(rows.columns))
        return rows.aggregate(f"count(*), sum(hash({columns}))").fetchall()


def check_rows(table: Path, expected: Any) -> None:
    if (found := digest(table)) != expected:
        raise AssertionError(f"{table} holds other rows: {found}, not {expected}")


def size_of(table: Path) -> int:
    return sum(file.stat().st_size for file in live_files(table))


def group_count(table: Path) -> int:
    return sum(pq.read_metadata(file).num_row_groups for file in live_files(table))


def skipping(table: Path, columns: Sequence[str]) -> str:
    """The share of rows that selective queries cannot skip."""
    tool = SHARED / "tools" / "skipping.py"
    if not tool.exists():
        return "skipped"
    return f"{measure(sys.executable, tool, table, ','.join(columns)).report['percent_read']:.1f}%"
