"""Time refreshes of an index over 100,000 files in 10,000 folders, and queries beside DuckDB."""

import argparse
import shutil
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from datasets import Dataset, events
from harness import (
    MEANDER,
    Measurement,
    link_copy,
    meander,
    measure,
    mebibytes,
    median_seconds,
    print_table,
    seconds_text,
    work_folder,
)

FOLDERS_IN_DAY, FILES_IN_FOLDER, ROWS_IN_FILE = 100, 10, 100
FOLDER = "day=0/shard=50"
WHERE = "x BETWEEN 500000 AND 500009"
QUERIES = {"covered": "x,amount", "with a column that it lacks": "x,kind"}
DUCKDB = """
import sys, duckdb
source, columns, where = sys.argv[1:]
duckdb.sql("set enable_progress_bar = false")
rows = duckdb.sql(f"select {columns} from '{source}/*/*/*.parquet' where {where}").fetchall()
print(*(",".join(map(str, row)) for row in rows), sep="\\n")
"""


def write_source(days: int, folder: Path) -> None:
    random = np.random.default_rng(5)
    for day in range(days):
        for shard in range(FOLDERS_IN_DAY):
            place = folder / f"day={day}" / f"shard={shard}"
            place.mkdir(parents=True)
            for number in range(FILES_IN_FOLDER):
                pq.write_table(events(random, ROWS_IN_FILE), place / f"{number}.parquet")


def metadata_bytes(index: Path) -> int:
    files = [*index.glob("_delta_log/*"), *index.glob("_meander/*/*")]
    return sum(file.stat().st_size for file in files)


def refresh_rows(source: Path, index: Path, repeats: int) -> tuple[list[list[object]], float]:
    """Each refresh finds one new file. Also gives the median time of those by pattern."""
    runs: dict[str, list[Measurement]] = defaultdict(list)
    lists: dict[str, int] = defaultdict(int)
    written: dict[str, int] = defaultdict(int)
    random = np.random.default_rng(6)
    for job, flags in {"one folder": ["--pattern", FOLDER], "plain": []}.items():
        for number in range(repeats):
            pq.write_table(events(random, ROWS_IN_FILE), source / FOLDER / f"{job}{number}.parquet")
            lists_in_index = meander("files", index).report["io"]["lists"]
            before = metadata_bytes(index)
            runs[job].append(run := meander("index", "refresh", index, *flags))
            if (run.report["sources_added"], run.report["sources_removed"]) != (1, 0):
                raise AssertionError(f"the refresh should find one file: {run.report}")
            lists[job] = max(lists[job], run.report["io"]["lists"] - lists_in_index)
            written[job] = max(written[job], metadata_bytes(index) - before)
    rows: list[list[object]] = [
        [
            f"refresh, {job}",
            seconds_text(runs[job]),
            mebibytes(runs[job][0].peak_bytes),
            f"{lists[job]:,}",
            f"{written[job] / 1024:,.1f}",
        ]
        for job in runs
    ]
    return rows, median_seconds(runs["one folder"])


def query_row(name: str, source: Path, index: Path, repeats: int) -> list[object]:
    query = ["--select", QUERIES[name], "--where", WHERE]
    ours = [measure(MEANDER, "scan", index, *query) for _ in range(repeats)]
    theirs = [measure(sys.executable, "-c", DUCKDB, source, QUERIES[name], WHERE)]
    rows = sorted(ours[0].output.split()[1:])
    if rows != sorted(theirs[0].output.split()):
        raise AssertionError("the rows differ")
    return [
        name,
        len(rows),
        meander("explain", index, *query).report["sources_read"],
        seconds_text(ours),
        f"{theirs[0].seconds:.2f}",
        f"{theirs[0].seconds / median_seconds(ours):,.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=100, help="each has 1,000 files; at least 10")
    parser.add_argument("--repeats", type=int, default=9)
    arguments = parser.parse_args()
    folder_seconds = []
    with work_folder() as work:
        for days in (arguments.days // 10, arguments.days):
            dataset = Dataset(f"index-source-{days}", ("x",), partial(write_source, days))
            source, index = link_copy(dataset.folder(), work / "source"), work / "index"
            shutil.rmtree(index, ignore_errors=True)
            layout = [*dataset.layout(), "--include", "amount,day"]
            created = meander("index", "create", index, "--source", source, *layout)
            first: list[object] = [
                "create",
                f"{created.seconds:.2f}",
                mebibytes(created.peak_bytes),
                f"{created.report['io']['lists']:,}",
                f"{metadata_bytes(index) / 1024:,.1f}",
            ]
            rows, seconds = refresh_rows(source, index, arguments.repeats)
            folder_seconds.append(seconds)
            print_table(
                f"{created.report['sources_total']:,} files in {days * FOLDERS_IN_DAY:,} folders",
                ["", "Seconds", "MiB", "Most listings", "Most metadata KiB"],
                [first, *rows],
            )
        growth = folder_seconds[1] / folder_seconds[0]
        print(f"\nRefreshing one folder takes {growth:.2f} times as long in the larger source.")
        print_table(
            f"{WHERE}, through the index and by DuckDB on the source",
            ["Query", "Rows", "Source files read", "Meander s", "DuckDB s", "Ratio"],
            (query_row(name, source, index, arguments.repeats) for name in QUERIES),
        )


if __name__ == "__main__":
    main()
