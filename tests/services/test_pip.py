"""The package installs into an empty environment, and works there with nothing else."""

import os
import shutil
import subprocess
import zipfile

import pyarrow.parquet as pq
from checkouts import UNOPTIMIZED, copy_checkout, new_environment
from manual import write_flights
from support import assert_same_rows, delta_rows

SESSION = """
import meander
table = meander.convert("flights", columns=["date", "delay"], cube_size=1000)
assert table.optimize().committed
table.scan("delay > 120").save("late.parquet")
print(meander.__file__)
"""


def shell(folder, variables):
    def output(*command):
        return subprocess.check_output(command, cwd=folder, env=os.environ | variables, text=True)

    return output


def assert_works(output, folder):
    write_flights(folder / "flights")
    rows = pq.read_table(folder / "flights")
    assert output("python", "-c", SESSION).startswith(str(folder / "environment"))
    assert_same_rows(delta_rows(folder / "flights"), rows)
    late = delta_rows(folder / "flights", where="delay > 120")
    assert_same_rows(pq.read_table(folder / "late.parquet"), late)
    command = folder / "environment" / "bin" / "meander"
    assert int(output(command, "scan", "flights", "--where=delay > 120", "--count")) == len(late)


def test_a_wheel(tmp_path):
    source = copy_checkout(tmp_path / "source")
    output = shell(tmp_path, new_environment(tmp_path / "environment"))
    output("pip", "wheel", source, "--wheel-dir", "wheels")
    shutil.rmtree(source)
    [wheel] = (tmp_path / "wheels").iterdir()
    assert wheel.name.startswith("meander_lake-") and "-cp310-abi3-" in wheel.name
    names = zipfile.ZipFile(wheel).namelist()
    assert "meander/py.typed" in names
    assert [name for name in names if name.endswith((".so", ".a", ".h"))] == [
        "meander/_native.abi3.so"
    ]
    output("pip", "install", "--no-index", wheel)
    assert_works(output, tmp_path)


def test_a_git_url(tmp_path):
    source = copy_checkout(tmp_path / "source")
    output = shell(tmp_path, new_environment(tmp_path / "environment") | UNOPTIMIZED)
    output("pip", "install", f"git+{source.as_uri()}")
    shutil.rmtree(source)
    assert_works(output, tmp_path)
