"""Iceberg's Java library decrypts our files, and we decrypt its files."""

import json
import os
import random
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import ROOT, assert_same_rows, run, scan

CLASSES = Path(os.environ.get("MEANDER_SERVICES", ROOT / ".services")) / "iceberg"
BLOCK = 2**20


def iceberg(*arguments):
    assert (CLASSES / "Streams.class").exists(), "run tests/services/setup-iceberg.sh"
    command = ["java", "-cp", f"{CLASSES}:{CLASSES}/*", "Streams", *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def noise(size):
    return pa.table({"id": [size], "b": [random.Random(size).randbytes(size)]})


def create(folder, rows):
    """An encrypted table, its key file, and the flags that open it."""
    table, key = folder / "t", folder / "key"
    key.write_bytes(os.urandom(32))
    flags = ["--option", f"key-file={key}"]
    pq.write_table(rows, folder / "input.parquet")
    run(
        "append", table, folder / "input.parquet", "--columns", "id", "--storage", "encrypt", *flags
    )
    return table, key, flags


@pytest.mark.parametrize("size", [10, 3 * BLOCK])
def test_iceberg_decrypts_our_files(tmp_path, size):
    table, key, _ = create(tmp_path, noise(size))
    actions = map(json.loads, (table / "_delta_log" / f"{0:020}.json").read_text().splitlines())
    (add,) = (action["add"] for action in actions if "add" in action)
    plain = tmp_path / "plain.parquet"
    iceberg("decrypt", key, table / add["path"], plain, add["tags"]["meander.io.key"])
    assert_same_rows(pq.read_table(plain, page_checksum_verification=True), noise(size))


@pytest.mark.parametrize("file_size", [5000, 2 * BLOCK, 2 * BLOCK + 1])
def test_we_decrypt_icebergs_files(tmp_path, file_size):
    table, key, flags = create(tmp_path, noise(1))
    plain, stored = tmp_path / "plain.parquet", table / "theirs.parquet"
    size = file_size // 2
    for _ in range(3):  # Closes in on a file of exactly that size.
        rows = noise(size)
        pq.write_table(rows, plain, compression="none", write_statistics=False)
        size += file_size - plain.stat().st_size
    assert plain.stat().st_size == file_size
    token = iceberg("encrypt", key, stored, plain)
    add = {
        "path": stored.name,
        "partitionValues": {},
        "size": stored.stat().st_size,
        "modificationTime": 0,
        "dataChange": True,
        "tags": {"meander.io.key": token},
    }
    (table / "_delta_log" / f"{1:020}.json").write_text(json.dumps({"add": add}) + "\n")
    assert_same_rows(scan(table, *flags), pa.concat_tables([noise(1), rows]))
