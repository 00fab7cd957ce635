"""Advice on the flights table, against every set of its columns really built and explained."""

import itertools
import shutil

import numpy as np
import pyarrow.parquet as pq
from support import SHARED, report, run

WORKLOADS = {
    "routes": [
        f"origin = '{origin}' AND destination = '{destination}'"
        for origin, destination in [("SFO", "LAX"), ("ORD", "LGA"), ("ATL", "MCO"), ("DEN", "SEA")]
    ]
    + ["origin = 'BOS'", "destination = 'PHX' AND delay > 30"],
    "late days": [
        f"date BETWEEN '2001-0{month}-10' AND '2001-0{month}-17' AND delay > {month * 30}"
        for month in range(1, 6)
    ]
    + ["delay < -25"],
    "mixed": [
        "distance BETWEEN 400 AND 450",
        "distance > 2000 AND delay > 60",
        "origin = 'DFW' AND date >= '2001-06-01'",
        "delay BETWEEN 10 AND 15 AND distance < 300",
        "origin IN ('SEA', 'PDX') AND distance > 1000",
        "date < '2001-01-15' AND distance BETWEEN 900 AND 1100",
    ],
}


def measured_share(table, queries):
    plans = [report("explain", table, "--where", query) for query in queries]
    return np.mean([plan["rows_read"] / plan["rows_total"] for plan in plans])


def test_predictions_and_first_choices_are_within_a_fifth(tmp_path):
    rows = pq.read_table(SHARED / "data" / "flights-3m.parquet")
    folder, table = tmp_path / "flights", tmp_path / "table"
    folder.mkdir()
    for number in range(60):
        pq.write_table(rows.slice(number * 50_000, 50_000), folder / f"part-{number:02}.parquet")

    measured = {name: {} for name in WORKLOADS}
    for size in range(1, 6):
        for columns in itertools.combinations(rows.column_names, size):
            shutil.copytree(folder, table)
            run("convert", table, "--columns", ",".join(columns), "--cube-size", 30_000)
            run("optimize", table)
            for name, queries in WORKLOADS.items():
                measured[name][columns] = measured_share(table, queries)
            shutil.rmtree(table)

    for name, queries in WORKLOADS.items():
        advice = report(
            "advise", folder, "--queries", "-", "--cube-size", 30_000, input="\n".join(queries)
        )
        shares = [measured[name][tuple(choice["columns"])] for choice in advice["choices"]]
        ratios = np.array([choice["share_read"] for choice in advice["choices"]]) / shares
        print(name, advice["choices"][0], shares[0], min(measured[name].values()), ratios)
        assert np.all(abs(ratios - 1) <= 0.2), name
        assert shares[0] <= 1.2 * min(measured[name].values()), name
