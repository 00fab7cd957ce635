"""The demo and the C example, run as a newcomer would run them."""

import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from support import BUILD, ROOT, delta_rows


def test_the_demo_reads_less_at_each_step_and_keeps_an_existing_table(tmp_path):
    command = [sys.executable, ROOT / "examples" / "demo.py", "--meander", BUILD / "meander"]
    command += ["--folder", tmp_path, "--rows", "100000"]
    shown = subprocess.check_output(command, text=True).replace(",", "")
    steps = re.findall(r"^(?:As written|Half optimized|Optimized) +(\d+) +(\d+)", shown, re.M)
    found, read = np.array(steps, dtype=int).T
    assert 100_000 == read[0] > read[1] > 5 * read[2]

    assert len(ElementTree.parse(tmp_path / "before-after.svg").findall("*/{*}svg")) == 2

    again = subprocess.run(command, capture_output=True, text=True)
    assert again.returncode == 2
    assert "exists" in again.stderr

    query = re.search(r"Pickups at one station: (.*)", shown)[1]
    assert list(found) == [delta_rows(tmp_path / "trips", where=query).num_rows] * 3


def test_the_c_example_clusters_a_folder(tmp_path):
    x, y = np.random.default_rng(1).integers(1000, size=(2, 400_000))
    pq.write_table(pa.table({"x": x, "y": y}), tmp_path / "points.parquet")
    program = BUILD / "examples" / "cluster"

    failed = subprocess.run([program, tmp_path, "z < 1", "x"], capture_output=True, text=True)
    assert failed.returncode == 1
    assert 'no column "z"' in failed.stderr

    shown = subprocess.check_output([program, tmp_path, "x < 99 AND y < 99", "x", "y"], text=True)
    before, rewrote, after = ([*map(int, re.findall(r"\d+", line))] for line in shown.splitlines())
    matches = np.count_nonzero((x < 99) & (y < 99))
    assert (before, rewrote) == ([matches, 400_000, 400_000], [400_000])
    assert after[0] == matches
    assert after[1] < 100_000
