"""Sampling: how much faster a sample is, what tiers cost filters, and whether samples are fair.

Speed is timed in process, with every batch handed to PyArrow. Meander reads the log for each scan;
DuckDB is handed the live files.

Fairness is judged over many builds of one table, each with its own seed. Each sample's count and
means become standard scores, which for a true random sample have mean 0 and deviation 1.
"""

import argparse
import math
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from datasets import FLIGHTS, LINEITEM, Dataset
from deltalake import DeltaTable
from harness import MEANDER, link_copy, meander, mebibytes, print_table, work_folder
from outputs import group_count, size_of, skipping
from scan import DuckDB, Meander, count_rows

FRACTION = 0.01
QUERY_COLUMNS = ["l_returnflag", "l_linestatus", "l_quantity", "l_extendedprice", "l_discount"]
BUILD_ROWS = 100_000
MOST_SIGMAS = 5  # Of a mean or a deviation over the builds, before it counts as unfair.


def duckdb_batches(engine: DuckDB, columns: Sequence[str], share: float) -> pa.RecordBatchReader:
    clause = f"using sample {100 * share} percent (bernoulli)" if share < 1 else ""
    query = f"select {', '.join(columns) or '*'} from source {clause}"
    return engine.database.sql(query).to_arrow_reader()


def optimized(dataset: Dataset, table: Path, *flags: str) -> Path:
    link_copy(dataset.folder(), table)
    meander("convert", table, *dataset.layout(), *flags)
    meander("optimize", table)
    return table


def time_samples(folder: Path, repeats: int) -> None:
    table = optimized(LINEITEM, folder / "lineitem", "--sampling")
    engines: dict[str, Callable[[Sequence[str], float], pa.RecordBatchReader]] = {
        "Meander": Meander(table).batches,
        "DuckDB": partial(duckdb_batches, DuckDB(table)),
    }
    results = []
    for label, columns in (("All", []), (str(len(QUERY_COLUMNS)), QUERY_COLUMNS)):
        seconds, rows = defaultdict(list), {}
        for _ in range(repeats):
            for name, batches in engines.items():
                for share in (1, FRACTION):
                    started = time.perf_counter()
                    rows[name, share] = count_rows(batches(columns, share))
                    seconds[name, share].append(time.perf_counter() - started)
        median = {key: statistics.median(times) for key, times in seconds.items()}
        for name in engines:
            full, sample = median[name, 1], median[name, FRACTION]
            times = [f"{1000 * full:.0f}", f"{1000 * sample:.1f}"]
            ratios = [f"{full / sample:.1f}", f"{sample / median['Meander', FRACTION]:.1f}"]
            results.append([label, name, f"{rows[name, FRACTION]:,}", *times, *ratios])
    print_table(
        f"{LINEITEM.name}: a {FRACTION:.0%} sample",
        ["Columns", "", "Rows", "Full scan, ms", "Sample, ms", "Gain", "Ratio"],
        results,
    )


def measure_cost(folder: Path) -> None:
    results = []
    for name, flag in (("Off", "--no-sampling"), ("On", "--sampling")):
        table = optimized(FLIGHTS, folder / name, flag)
        plan = meander("explain", table, "--sample", FRACTION).report
        read = [skipping(table, FLIGHTS.columns), f"{plan['rows_read'] / plan['rows_total']:.2%}"]
        results.append([name, mebibytes(size_of(table)), group_count(table), *read])
    headings = ["Sampling", "MiB", "Groups", "Read by filters", f"Read by a {FRACTION:.0%} sample"]
    print_table("flights: what sampling costs and gains", headings, results)


def points(ids: np.ndarray, seed: int) -> pa.Table:
    random = np.random.default_rng(seed)
    return pa.table({"id": ids, "x": ids * 7919 % 1000, "y": random.exponential(1, len(ids))})


def history(table: Path, seed: int) -> Iterator[str]:
    """Takes a new table through each state. The merge updates a tenth, and inserts as many."""

    def run(command: str, *arguments: object) -> None:
        words = [MEANDER, command, table, *arguments, "--seed", seed]
        subprocess.run(list(map(str, words)), check=True, capture_output=True)

    layout = ["--columns", "x,y", "--cube-size", 5000, "--file-size", "512KiB", "--sampling"]
    run("append", table.with_name("rows.parquet"), *layout)
    yield "Fresh"
    run("merge", table.with_name("changes.parquet"), "--on", "id")
    yield "After a merge"
    DeltaTable(table).optimize.compact(target_size=200_000)
    yield "After delta-rs compacts"


def standard_scores(table: Path) -> Iterator[tuple[str, float]]:
    engine = Meander(table)
    rows, sample = (engine.batches(share=share).read_all() for share in (1, FRACTION))
    expected = rows.num_rows * FRACTION
    yield "count", (sample.num_rows - expected) / math.sqrt(expected * (1 - FRACTION))
    for name in rows.column_names:
        values, drawn = rows[name].to_numpy(), sample[name].to_numpy()
        spread = values.std() * math.sqrt((1 - FRACTION) / len(drawn))
        yield f"mean of {name}", (drawn.mean() - values.mean()) / spread


def judge_fairness(folder: Path, builds: int) -> bool:
    changed = np.arange(BUILD_ROWS * 9 // 10, BUILD_ROWS * 11 // 10)
    pq.write_table(points(np.arange(BUILD_ROWS), 0), folder / "rows.parquet")
    pq.write_table(points(changed, 1), folder / "changes.parquet")
    scores: dict[tuple[str, str], list[float]] = defaultdict(list)
    for seed in range(1, builds + 1):
        for state in history(folder / "table", seed):
            for figure, score in standard_scores(folder / "table"):
                scores[state, figure].append(score)
        shutil.rmtree(folder / "table")
    results = []
    for key, values in scores.items():
        mean, deviation = statistics.mean(values), statistics.stdev(values)
        sigmas = max(abs(mean), abs(deviation - 1) * math.sqrt(2)) * math.sqrt(builds)
        verdict = "fair" if sigmas < MOST_SIGMAS else "UNFAIR"
        results.append([*key, f"{mean:+.2f}", f"{deviation:.2f}", verdict])
    print_table(
        f"Standard scores of a {FRACTION:.0%} sample, over {builds} builds of {BUILD_ROWS:,} rows",
        ["Table", "Figure", "Mean", "Deviation", ""],
        results,
    )
    return all(result[-1] == "fair" for result in results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["speed", "cost", "fairness"])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--builds", type=int, default=200)
    arguments = parser.parse_args()
    with work_folder() as folder:
        if arguments.only in (None, "speed"):
            time_samples(folder, arguments.repeats)
        if arguments.only in (None, "cost"):
            measure_cost(folder)
        if arguments.only in (None, "fairness") and not judge_fairness(folder, arguments.builds):
            sys.exit("samples do not vary as random ones would")


if __name__ == "__main__":
    main()
