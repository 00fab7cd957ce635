"""Time scans through the C API against in-process DuckDB, on the same optimized files.

Selective queries are ranges that pass about 0.1% of the rows, on one, two and three index columns.
Every engine gives every column as Arrow, and all must agree on the number of rows. Meander reads
the log for each query; the others are handed the live files. DuckDB and Polars are also timed on
the files from before optimize.
"""

import argparse
import ctypes
import math
import os
import statistics
import time
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
from datasets import FLIGHTS, FLIGHTS_FILE, LINEITEM, Dataset
from harness import BUILD, meander, print_table, work_folder
from outputs import converted_copy, live_files

Ranges = dict[str, tuple[Any, Any]]
Engine = Callable[[Ranges], int]

SELECTIVITY = 0.001


class ScanOptions(ctypes.Structure):
    _fields_ = [
        ("struct_size", ctypes.c_size_t),
        ("where", ctypes.c_char_p),
        ("select", ctypes.POINTER(ctypes.c_char_p)),
        ("select_count", ctypes.c_size_t),
        ("version", ctypes.c_int64),
        ("limit", ctypes.c_int64),
        ("sample", ctypes.c_double),
    ]


class Error(ctypes.Structure):
    _fields_ = [("code", ctypes.c_int), ("message", ctypes.c_char * 1024)]


def count_rows(batches: Iterable[pa.RecordBatch]) -> int:
    return sum(batch.num_rows for batch in batches)


def sql(ranges: Ranges) -> str:
    terms = (f"{column} between '{low}' and '{high}'" for column, (low, high) in ranges.items())
    return " and ".join(terms) or "true"


class Meander:
    def __init__(self, table: Path) -> None:
        self.library = ctypes.CDLL(str(next(BUILD.glob("libmeander.[sd][oy]*"))))
        session, self.table = ctypes.c_void_p(), ctypes.c_void_p()
        self.call("mdr_session_open", ctypes.byref(session), None)
        self.call("mdr_table_open", ctypes.byref(self.table), session, bytes(table))

    def call(self, name: str, *arguments: Any) -> None:
        error = Error()
        if getattr(self.library, name)(*arguments, ctypes.byref(error)):
            raise RuntimeError(error.message.decode())

    def batches(
        self, columns: Sequence[str] = (), share: float = 1, where: bytes | None = None
    ) -> pa.RecordBatchReader:
        names = (ctypes.c_char_p * len(columns))(*(name.encode() for name in columns))
        options = ScanOptions(ctypes.sizeof(ScanOptions), where, names, len(columns), -1, -1, share)
        scan, stream = ctypes.c_void_p(), (ctypes.c_void_p * 5)()
        self.call("mdr_table_scan", ctypes.byref(scan), self.table, ctypes.byref(options))
        self.call("mdr_scan_stream", scan, stream)
        self.library.mdr_scan_close(scan)
        return pa.RecordBatchReader._import_from_c(ctypes.addressof(stream))

    def rows(self, ranges: Ranges) -> int:
        return count_rows(self.batches(where=sql(ranges).encode()))


class DuckDB:
    def __init__(self, table: Path) -> None:
        self.database = duckdb.connect(config={"preserve_insertion_order": False})
        self.database.read_parquet(list(map(str, live_files(table)))).create_view("source")

    def rows(self, ranges: Ranges) -> int:
        return count_rows(self.database.sql(f"from source where {sql(ranges)}").to_arrow_reader())

    def sorted_sample(self, column: str) -> list[Any]:
        sample = f"select {column} as v from source using sample 100000 rows (reservoir, 1)"
        query = f"select v from ({sample}) where v is not null order by v"
        return [row[0] for row in self.database.sql(query).fetchall()]


class Polars:
    def __init__(self, table: Path) -> None:
        self.source = pl.scan_parquet(live_files(table))

    def rows(self, ranges: Ranges) -> int:
        terms = [pl.col(column).is_between(*bounds) for column, bounds in ranges.items()]
        query = self.source.filter(*terms) if terms else self.source
        return sum(batch.height for batch in query.collect_batches(maintain_order=False))


def selective_queries(samples: dict[str, list[Any]], width: int, count: int) -> list[Ranges]:
    random = np.random.default_rng(width)

    def range_of(values: list[Any]) -> tuple[Any, Any]:
        span = int(len(values) * SELECTIVITY ** (1 / width))
        start = int(random.integers(0, len(values) - span))
        return values[start], values[start + span]

    def share(query: Ranges) -> float:
        return math.prod(
            (bisect_right(samples[name], high) - bisect_left(samples[name], low))
            / len(samples[name])
            for name, (low, high) in query.items()
        )

    choices = (random.choice(list(samples), width, replace=False) for _ in range(100 * count))
    queries = ({str(name): range_of(samples[name]) for name in names} for names in choices)
    # A range that ends on a common value takes in all of its rows, and is no longer selective.
    return list(islice((query for query in queries if share(query) <= 2 * SELECTIVITY), count))


def milliseconds(engines: list[Engine], queries: list[Ranges], repeats: int) -> list[list[float]]:
    """For each engine, the mean time of a query in each repeat."""
    times: list[list[float]] = [[] for _ in engines]
    counts = set()
    for _ in range(repeats):
        for rows, own in zip(engines, times, strict=True):
            start = time.perf_counter()
            counts.add(tuple(map(rows, queries)))
            own.append(1000 * (time.perf_counter() - start) / len(queries))
    if len(counts) != 1:
        raise RuntimeError("the engines disagree on the number of rows")
    return times


def compare(dataset: Dataset, query_count: int, repeats: int) -> None:
    results = []
    with work_folder() as folder:
        table = converted_copy(dataset, folder / "table")
        meander("optimize", table)
        before = dataset.folder()
        duck = DuckDB(table)
        engines: list[Engine] = [Meander(table).rows, duck.rows, DuckDB(before).rows]
        engines += [Polars(table).rows, Polars(before).rows]
        samples = {column: duck.sorted_sample(column) for column in dataset.columns}
        workloads = {
            f"Ranges on {width}": selective_queries(samples, width, query_count)
            for width in range(1, len(samples) + 1)
        }
        workloads["Full"] = [{}]
        for name, queries in workloads.items():
            times = milliseconds(engines, queries, repeats)
            ours, theirs, duck_before, polars, polars_before = map(statistics.median, times)
            spreads = [f"{statistics.median(t):.1f} ({min(t):.1f}-{max(t):.1f})" for t in times[:2]]
            ratios = (theirs / ours, duck_before / theirs, polars_before / polars)
            rows = f"{statistics.mean(map(engines[0], queries)):,.0f}"
            results.append([name, rows, *spreads, *(f"{ratio:.2f}" for ratio in ratios)])
    print_table(
        f"Scans of {dataset.name}, {os.cpu_count()} threads",
        ["", "Rows", "Meander ms", "DuckDB ms", "Ratio", "DuckDB's gain", "Polars' gain"],
        results,
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--queries", type=int, default=8)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    for dataset in [FLIGHTS, LINEITEM] if FLIGHTS_FILE.exists() else [LINEITEM]:
        compare(dataset, arguments.queries, arguments.repeats)


if __name__ == "__main__":
    main()
