"""Measure the cost of keeping the flights table clustered as it grows, and the result."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from datasets import FLIGHTS, FLIGHTS_FILE
from harness import Measurement, meander, print_table, work_folder
from outputs import check_rows, converted_copy, digest, group_count, skipping

BATCHES = 100


def grow(rows: pa.Table, folder: Path) -> list[Measurement]:
    size, batch, runs = rows.num_rows // BATCHES, folder / "batch.parquet", []
    for number in range(BATCHES):
        pq.write_table(rows.slice(number * size, size), batch)
        runs.append(meander("append", folder / "table", batch, *FLIGHTS.layout()))
        runs.append(meander("optimize", folder / "table"))
    return runs


def by_fractions(folder: Path) -> list[Measurement]:
    table = converted_copy(FLIGHTS, folder / "table")
    runs = [meander("optimize", table, "--fraction", 0.25) for _ in range(4)]
    return [*runs, meander("optimize", table, "--full")]


def main() -> None:
    if not FLIGHTS_FILE.exists():
        print(f"skipped: {FLIGHTS_FILE} is missing")
        return
    rows = pq.read_table(FLIGHTS_FILE)
    shuffled = rows.take(np.random.default_rng(1).permutation(rows.num_rows))
    histories = {
        f"{BATCHES} shuffled batches, optimize after each": lambda folder: grow(shuffled, folder),
        "The same in date order": lambda folder: grow(rows, folder),
        "Four times --fraction 0.25, then --full": by_fractions,
    }
    results = []
    for name, history in histories.items():
        with work_folder() as folder:
            runs, table = history(folder), folder / "table"
            check_rows(table, digest(FLIGHTS.folder()))
            written = sum(run.report["rows_written"] for run in runs) / rows.num_rows
            cost = [f"{written:.2f}", f"{sum(run.seconds for run in runs):.1f}"]
            layout = [group_count(table), skipping(table, FLIGHTS.columns)]
            results.append([name, *cost, meander("status", table).report["runs"], *layout])
    headings = ["History", "Writes of each row", "Seconds", "Runs", "Groups", "Rows read"]
    print_table("A growing flights table", headings, results)


if __name__ == "__main__":
    main()
