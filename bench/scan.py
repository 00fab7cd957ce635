"""Time scans through the C API against in-process DuckDB, on the same optimized files.

    scan.py TABLE [--library build/libmeander.so] [--threads N] [--queries N] [--repeats N]

Selective queries are ranges that pass about 0.1% of the rows, on one, two and three index columns.
Both engines give every column as Arrow batches, and must agree on the number of rows. Meander reads
the log for each query; DuckDB is handed the live files.
"""

import argparse
import ctypes
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

SELECTIVITY = 0.001


class SessionOptions(ctypes.Structure):
    _fields_ = [("struct_size", ctypes.c_size_t), ("threads", ctypes.c_uint64)]


class ScanOptions(ctypes.Structure):
    _fields_ = [("struct_size", ctypes.c_size_t), ("where", ctypes.c_char_p)]


class Error(ctypes.Structure):
    _fields_ = [("code", ctypes.c_int), ("message", ctypes.c_char * 1024)]


def count_rows(batches: Iterable[pa.RecordBatch]) -> int:
    return sum(batch.num_rows for batch in batches)


class Meander:
    def __init__(self, library: Path, table: Path, threads: int) -> None:
        self.library = ctypes.CDLL(str(library))
        session, self.table = ctypes.c_void_p(), ctypes.c_void_p()
        options = SessionOptions(ctypes.sizeof(SessionOptions), threads)
        self.call("mdr_session_open", ctypes.byref(session), ctypes.byref(options))
        self.call("mdr_table_open", ctypes.byref(self.table), session, bytes(table))

    def call(self, name: str, *arguments: Any) -> None:
        error = Error()
        if getattr(self.library, name)(*arguments, ctypes.byref(error)):
            raise RuntimeError(error.message.decode())

    def rows(self, where: str) -> int:
        scan, stream = ctypes.c_void_p(), (ctypes.c_void_p * 5)()
        options = ScanOptions(ctypes.sizeof(ScanOptions), where.encode())
        self.call("mdr_table_scan", ctypes.byref(scan), self.table, ctypes.byref(options))
        self.call("mdr_scan_stream", scan, stream)
        self.library.mdr_scan_close(scan)
        return count_rows(pa.RecordBatchReader._import_from_c(ctypes.addressof(stream)))


class DuckDB:
    def __init__(self, files: list[str], threads: int) -> None:
        self.database = duckdb.connect(config={"threads": threads})
        self.database.execute("set preserve_insertion_order = false")
        self.database.read_parquet(files).create_view("source")

    def rows(self, where: str) -> int:
        return count_rows(self.database.sql(f"from source where {where}").to_arrow_reader())

    def sorted_sample(self, column: str) -> list[Any]:
        sample = f"select {column} as v from source using sample 100000 rows (reservoir, 1)"
        query = f"select v::text from ({sample}) where v is not null order by v"
        return [row[0].replace("'", "''") for row in self.database.sql(query).fetchall()]


def selective_filters(samples: dict[str, list[Any]], width: int, count: int) -> list[str]:
    random = np.random.default_rng(width)
    filters = []
    for _ in range(count):
        ranges = []
        for column in random.choice(list(samples), width, replace=False):
            values = samples[column]
            span = int(len(values) * SELECTIVITY ** (1 / width))
            start = int(random.integers(0, len(values) - span))
            ranges.append(f"{column} between '{values[start]}' and '{values[start + span]}'")
        filters.append(" and ".join(ranges))
    return filters


def compare(name: str, engines: list[Callable[[str], int]], filters: list[str], runs: int) -> None:
    seconds: list[list[float]] = [[] for _ in engines]
    counts = set()
    for _ in range(runs):
        for rows, times in zip(engines, seconds, strict=True):
            start = time.perf_counter()
            counts.add(tuple(map(rows, filters)))
            times.append((time.perf_counter() - start) / len(filters))
    if len(counts) != 1:
        raise RuntimeError(f"{name}: the engines disagree on the number of rows")
    ours, theirs = map(statistics.median, seconds)
    cells = [
        f"{1000 * statistics.median(times):.1f} ({1000 * min(times):.1f}-{1000 * max(times):.1f})"
        for times in seconds
    ]
    mean_rows = statistics.mean(counts.pop())
    print(f"| {name} | {mean_rows:,.0f} | {' | '.join(cells)} | {theirs / ours:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("table", type=Path)
    parser.add_argument("--library", type=Path, default=Path("build/libmeander.so"))
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--queries", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()

    def report(command: str) -> Any:
        program = arguments.library.parent / "meander"
        return json.loads(subprocess.check_output([program, command, arguments.table, "--json"]))

    theirs = DuckDB([file["location"] for file in report("files")["files"]], arguments.threads)
    ours = Meander(arguments.library.resolve(), arguments.table, arguments.threads)
    samples = {column: theirs.sorted_sample(column) for column in report("status")["columns"]}
    print(f"| Scan | Rows | Meander, ms | DuckDB {duckdb.__version__}, ms | Ratio |")
    print("|---|---|---|---|---|")
    engines: list[Callable[[str], int]] = [ours.rows, theirs.rows]
    for width in range(1, min(len(samples), 3) + 1):
        filters = selective_filters(samples, width, arguments.queries)
        compare(f"Ranges on {width}", engines, filters, arguments.repeats)
    compare("Full", engines, ["true"], arguments.repeats)


if __name__ == "__main__":
    main()
