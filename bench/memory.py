"""Measure optimize's peak memory against its setting, on tables that are hard to keep within it."""

import argparse
import os

from datasets import LARGE_CELLS, LINEITEM, NESTED, ONE_GROUP, ONE_KEY, WIDE, lineitem
from harness import MIB, meander, mebibytes, print_table, work_folder
from outputs import check_rows, converted_copy, digest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=20, help="of the large lineitem; 0 for none")
    scale = parser.parse_args().scale
    cases = [(LINEITEM, 1024), (LINEITEM, 512), *([(lineitem(scale), 512)] if scale else [])]
    hard = (LINEITEM, WIDE, NESTED, ONE_GROUP, LARGE_CELLS, ONE_KEY)
    cases += [(dataset, 128) for dataset in hard]
    results = []
    for dataset, setting in cases:
        with work_folder() as folder:
            table = converted_copy(dataset, folder / "table")
            expected = digest(table)
            os.sync()
            run = meander("optimize", table, "--memory", setting * MIB, "--temp-dir", folder)
            check_rows(table, expected)
        per_row = run.seconds / run.report["rows_written"] * 1e9
        share = run.peak_bytes / (setting * MIB)
        figures = [f"{share:.2f}", f"{run.seconds:.2f}", f"{per_row:,.0f}"]
        results.append([dataset.name, setting, mebibytes(run.peak_bytes), *figures])
    headings = ["Table", "--memory MiB", "Peak MiB", "Of the setting", "Seconds", "ns a row"]
    print_table("Peak resident memory of optimize", headings, results)


if __name__ == "__main__":
    main()
