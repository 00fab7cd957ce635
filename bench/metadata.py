"""Time convert and status on a table of 100,000 files, beside delta-rs."""

import argparse
import shutil
import sys
from collections import defaultdict

from datasets import MANY
from harness import (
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

CONVERT = """
import sys, deltalake as d
partitions = d.Schema([d.Field("p", "long")])
d.convert_to_deltalake(sys.argv[1], partition_by=partitions, partition_strategy="hive")
"""
LOAD = "import sys, deltalake; print(len(deltalake.DeltaTable(sys.argv[1]).file_uris()))"
CHECKPOINT = "import sys, deltalake; deltalake.DeltaTable(sys.argv[1]).create_checkpoint()"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    ours: dict[str, list[Measurement]] = defaultdict(list)
    theirs: dict[str, list[Measurement]] = defaultdict(list)
    with work_folder() as folder:
        table = link_copy(MANY.folder(), folder / "table")
        for _ in range(parser.parse_args().repeats):
            theirs["convert"].append(measure(sys.executable, "-c", CONVERT, table))
            shutil.rmtree(table / "_delta_log")
            ours["convert"].append(meander("convert", table, *MANY.layout()))
            for job in ("status, from JSON", "status, from a checkpoint"):
                ours[job].append(meander("status", table))
                theirs[job].append(measure(sys.executable, "-c", LOAD, table))
                if ours[job][-1].report["staging"]["files"] != theirs[job][-1].report:
                    raise AssertionError("the numbers of files differ")
                measure(sys.executable, "-c", CHECKPOINT, table)
            shutil.rmtree(table / "_delta_log")
    print_table(
        "100,000 files in 1,000 partitions",
        ["", "Meander s", "delta-rs s", "Ratio", "Meander MiB", "delta-rs MiB"],
        (
            [
                job,
                *(seconds_text(runs[job]) for runs in (ours, theirs)),
                f"{median_seconds(theirs[job]) / median_seconds(ours[job]):.2f}",
                *(mebibytes(runs[job][0].peak_bytes) for runs in (ours, theirs)),
            ]
            for job in ours
        ),
    )


if __name__ == "__main__":
    main()
