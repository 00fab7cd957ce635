"""Time optimize on Spark beside Delta Lake's ZORDER BY on the same Spark, and measure the driver's
memory for a table of a million files."""

import argparse
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from datasets import Dataset, lineitem
from harness import link_copy, meander, measure, mebibytes, print_table, work_folder
from spark_session import PACKAGE, delta_spark

# It stops at the first stage, when the driver holds the plan and all of that stage's tasks.
PLAN = """
import json, sys, meander
from meander._tasks import run_with

def stop(stage):
    print(json.dumps({"tasks": len(stage.tasks), "bytes": sum(map(len, stage.tasks))}), flush=True)
    raise SystemExit

run_with(stop, meander.open(sys.argv[1]).optimize, workers=1000)
"""


def compare(dataset: Dataset, folder: Path, repeats: int) -> None:
    import meander.spark as jobs

    cores = os.cpu_count() or 1
    spark = delta_spark(
        f"local-cluster[{cores},1,6144]",
        {
            "spark.executor.memory": "6g",
            "spark.sql.parquet.compression.codec": "zstd",
            "spark.hadoop.parquet.compression.codec.zstd.level": "1",
            "spark.scheduler.minRegisteredResourcesRatio": "1",
        },
    )

    def z_order(table: Path) -> None:
        spark.sql(f"optimize delta.`{table}` zorder by ({', '.join(dataset.columns)})").collect()

    def seconds(job: Callable[[Path], Any], data: Dataset) -> float:
        table = link_copy(data.folder(), folder / f"table-{time.monotonic_ns()}")
        meander("convert", table, *data.layout())
        rows = meander("status", table).report["staging"]["rows"]
        started = time.perf_counter()
        job(table)
        elapsed = time.perf_counter() - started
        after = meander("status", table).report
        if (after["version"], after["staging"]["rows"] + after["indexed"]["rows"]) != (1, rows):
            raise AssertionError("the table was not rewritten, or its rows have changed")
        return elapsed

    tools: dict[str, Callable[[Path], Any]] = {
        "meander.spark.optimize": lambda table: jobs.optimize(spark, table),
        "Delta Lake ZORDER BY": z_order,
    }
    for job in tools.values():  # Warms the JVMs and the Python workers.
        seconds(job, lineitem(0.1))
    times = {name: [seconds(job, dataset) for _ in range(repeats)] for name, job in tools.items()}
    version = spark.version
    spark.stop()
    ours = statistics.median(times["meander.spark.optimize"])
    print_table(
        f"{dataset.name} on Spark {version}, {cores} executors of one core",
        ["", "Seconds", "Ratio"],
        (
            [
                name,
                f"{statistics.median(runs):.1f} ({min(runs):.1f}-{max(runs):.1f})",
                f"{statistics.median(runs) / ours:.2f}",
            ]
            for name, runs in times.items()
        ),
    )


def write_large_log(table: Path, count: int) -> None:
    """A log alone, of files of 100 MB. Planning would sample a partition that is too large for one
    task, so there are 10,000 partitions."""
    dataset = lineitem(0.1)
    first = next(dataset.folder().glob("*.parquet"))
    (table / "p=0").mkdir(parents=True)
    pq.write_table(pq.read_table(first).slice(0, 1000), table / "p=0" / "part.parquet")
    meander("convert", table, *dataset.layout())
    lines = (table / "_delta_log" / f"{0:020}.json").read_text().splitlines()
    model = next(action["add"] for action in map(json.loads, lines) if "add" in action)
    with (table / "_delta_log" / f"{1:020}.json").open("w") as log:
        for number in range(1, count):
            partition = str(number % 10_000)
            path = f"p={partition}/part-{number:08}-{'0' * 36}.c000.snappy.parquet"
            fields = {"path": path, "partitionValues": {"p": partition}, "size": 100_000_000}
            print(json.dumps({"add": model | fields}), file=log)


def plan_large_table(folder: Path, count: int) -> None:
    write_large_log(folder / "large", count)
    run = measure(sys.executable, "-c", PLAN, folder / "large", env={"PYTHONPATH": str(PACKAGE)})
    print_table(
        f"Planning {count:,} files of 100 MB, with statistics for 16 columns",
        ["Seconds", "Driver MiB", "Tasks", "Task MiB"],
        [
            [
                f"{run.seconds:.1f}",
                mebibytes(run.peak_bytes),
                run.report["tasks"],
                mebibytes(run.report["bytes"]),
            ]
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--scale", type=float, default=2, help="of lineitem; 0 skips the comparison"
    )
    parser.add_argument("--files", type=int, default=1_000_000, help="to plan; 0 skips that")
    parser.add_argument("--repeats", type=int, default=1)
    arguments = parser.parse_args()
    sys.path.insert(0, str(PACKAGE))
    with work_folder() as folder:
        if arguments.files:
            plan_large_table(folder, arguments.files)
        if arguments.scale:
            compare(lineitem(arguments.scale), folder, arguments.repeats)


if __name__ == "__main__":
    main()
