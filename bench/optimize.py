"""Time optimize beside its peers: whole processes, in turn, on the same files and compression."""

import argparse
import os
import shutil
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
from datasets import FLIGHTS, FLIGHTS_FILE, LINEITEM, NESTED, TINY, WIDE, Dataset
from harness import (
    Measurement,
    ProcessError,
    meander,
    measure,
    mebibytes,
    median_seconds,
    print_table,
    seconds_text,
    work_folder,
)
from outputs import check_rows, converted_copy, digest, group_count, live_files, size_of, skipping
from peers import PEERS

DATASETS = {dataset.name: dataset for dataset in (FLIGHTS, LINEITEM, NESTED, WIDE, TINY)}
ONE_THREAD = "Meander, one thread"
SLOW_SECONDS = 30  # A peer that takes longer runs once.


@dataclass
class Contender:
    name: str
    runs: list[Measurement] = field(default_factory=list)
    output: list[object] = field(default_factory=list)
    failure: str = ""


def rewrite(name: str, dataset: Dataset, target: Path, group: int, threads: int) -> Measurement:
    shutil.rmtree(target, ignore_errors=True)
    if name.startswith(("DuckDB", "Polars")):
        target.mkdir()
    else:
        converted_copy(dataset, target)
    os.sync()
    if name.startswith("Meander"):
        return meander("optimize", target, "--threads", 1 if name == ONE_THREAD else threads)
    run = measure(
        *(sys.executable, Path(__file__).with_name("peers.py"), name, dataset.folder(), target),
        *("--columns", *dataset.columns, "--group", group, "--threads", threads),
        *(("--partition", dataset.partition) if dataset.partition else ()),
    )
    return replace(run, seconds=run.report["seconds"]) if name.startswith("Spark") else run


def duckdb_size(table: Path, group: int, copy: Path) -> int:
    """DuckDB's bytes for each file's rows in the same order, in groups of the same mean size."""
    total = 0
    with duckdb.connect() as connection:
        for file in live_files(table):
            connection.execute(
                f"copy (from read_parquet($file, hive_partitioning = false)) to '{copy}' "
                f"(compression zstd, compression_level 1, row_group_size {group})",
                {"file": str(file)},
            )
            total += copy.stat().st_size
    return total


def compare(dataset: Dataset, peers: list[str], repeats: int, threads: int) -> None:
    contenders = [Contender(name) for name in ("Meander", ONE_THREAD, *peers)]
    expected = digest(dataset.folder())
    rows = sum(pq.read_metadata(file).num_rows for file in live_files(dataset.folder()))
    group, same_order = dataset.cube_size, 0
    with work_folder() as folder:
        target = folder / "table"
        for _ in range(repeats):
            for each in contenders:
                if each.failure or (each.runs and each.runs[0].seconds > SLOW_SECONDS):
                    continue
                try:
                    each.runs.append(rewrite(each.name, dataset, target, group, threads))
                except ProcessError as failure:
                    each.failure = f"failed: {failure}"[:80]
                    continue
                check_rows(target, expected)
                if each.output:
                    continue
                groups = group_count(target)
                each.output = [
                    mebibytes(size_of(target)),
                    groups,
                    skipping(target, dataset.columns),
                ]
                if each.name == "Meander":  # The peers get as many groups.
                    group = max(rows // groups, 2048) + 1
                    same_order = duckdb_size(target, group, folder / "copy.parquet")
    if contenders[0].failure:
        raise ProcessError(contenders[0].failure)
    ours = median_seconds(contenders[0].runs)
    print_table(
        f"{dataset.name}: {rows:,} rows on {', '.join(dataset.columns)}, {threads} threads",
        ["", "Seconds", "Ratio", "Peak MiB", "Output MiB", "Groups", "Rows read"],
        (
            [each.name, each.failure, *[""] * 5]
            if each.failure
            else [
                each.name,
                seconds_text(each.runs),
                f"{median_seconds(each.runs) / ours:.2f}",
                mebibytes(max(run.peak_bytes for run in each.runs)),
                *each.output,
            ]
            for each in contenders
        ),
    )
    print(f"\nDuckDB writes Meander's rows, in their order, as {mebibytes(same_order)} MiB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", nargs="+", choices=DATASETS, default=list(DATASETS))
    usual = [name for name in PEERS if not name.startswith("Spark")]
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=usual)
    parser.add_argument("--spark", action="store_true", help="also run Spark with Delta Lake")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    peers = arguments.peers + [name for name in PEERS if arguments.spark and name not in usual]
    for name in arguments.datasets:
        if name == FLIGHTS.name and not FLIGHTS_FILE.exists():
            print(f"skipped: {FLIGHTS_FILE} is missing")
        else:
            compare(DATASETS[name], peers, arguments.repeats, arguments.threads)


if __name__ == "__main__":
    main()
