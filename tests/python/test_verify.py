"""`verify` passes sound tables, whoever wrote them, and names each kind of damage."""

import json
import shutil
import struct

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_logs import actions, commit, commits, forget_before, write_each
from deltalake import DeltaTable, write_deltalake
from support import delta_rows, error, fingerprint, report, run

ROWS = 3000


def sample_rows():
    ids = range(ROWS)
    return pa.table(
        {
            "id": list(ids),
            "x": [i * 7919 % 1000 if i % 10 else None for i in ids],
            "real": [i / 8 for i in ids],
            "text": [f"{'long ' * 10}{i % 97}" for i in ids],
            "inner": [{"a": i, "list": [i] * (i % 3)} for i in ids],
            "p": [f"p{i % 2}" for i in ids],
        }
    )


@pytest.fixture
def table(tmp_path):
    pq.write_table(sample_rows(), tmp_path / "rows.parquet")
    layout = ("--columns", "id,x", "--cube-size", 200, "--partition-by", "p")
    run("append", tmp_path / "table", tmp_path / "rows.parquet", *layout)
    return tmp_path / "table"


def faults(table, *arguments):
    found = report("verify", table, *arguments, code=5)["faults"]
    return [(fault["kind"], fault["message"]) for fault in found]


def assert_fault(table, kind, words, *arguments):
    [(found_kind, message)] = faults(table, *arguments)
    assert found_kind == kind
    assert words in message


def first_add(table):
    return actions(table, "add", 0)[0]


def with_statistics(add, section, column, value):
    statistics = json.loads(add["stats"])
    statistics[section][column] = value
    return add | {"stats": json.dumps(statistics)}


def test_a_sound_table_passes_and_is_left_alone(table):
    before = fingerprint(table)
    result = report("verify", table)
    assert (result["faults"], result["version"], result["files"]) == ([], 0, 2)
    assert result["rows"] == ROWS
    assert result["io"]["writes"] == 0
    assert "No faults." in run("verify", table).stdout
    assert fingerprint(table) == before


def test_other_writers_rounded_statistics_pass(tmp_path):
    rows = sample_rows().append_column("nan", pa.array([float("nan"), 1.0] * (ROWS // 2)))
    rows = rows.append_column("time", pa.array(range(1, ROWS + 1), pa.timestamp("us", "UTC")))
    write_deltalake(tmp_path, rows)
    assert report("verify", tmp_path)["rows"] == ROWS
    run("convert", tmp_path, "--columns", "nan,text", "--cube-size", 100)
    run("optimize", tmp_path)
    assert report("verify", tmp_path)["rows"] == ROWS


def test_a_folder_without_a_log_and_a_missing_one(tmp_path):
    pq.write_table(sample_rows(), tmp_path / "rows.parquet")
    assert report("verify", tmp_path)["version"] is None
    assert "nothing" in error("verify", tmp_path / "nothing", code=2)


def test_every_fault_is_named(table):
    gone, cut = (add["path"] for add in actions(table, "add"))
    (table / gone).unlink()
    (table / cut).write_bytes((table / cut).read_bytes()[:-1])
    found = report("verify", table, "--quick", code=5)["faults"]
    assert {(fault["kind"], fault["path"]) for fault in found} == {("missing", gone), ("size", cut)}
    done = run("verify", table, code=5)
    assert gone in done.stdout
    assert cut in done.stdout
    assert "has 2 faults" in done.stderr


def test_a_flipped_bit_in_any_column(table):
    path = table / first_add(table)["path"]
    sound, group = path.read_bytes(), pq.read_metadata(path).row_group(2)
    for column in map(group.column, range(group.num_columns)):
        start = column.dictionary_page_offset or column.data_page_offset
        damaged = bytearray(sound)
        damaged[start + column.total_compressed_size - 1] ^= 4
        path.write_bytes(damaged)
        assert_fault(table, "content", "checksum")
    run("verify", table, "--quick")


def test_a_wrong_row_count(table):
    add = first_add(table)
    statistics = json.loads(add["stats"]) | {"numRecords": 1499}
    commit(table, {"add": add | {"stats": json.dumps(statistics)}})
    assert_fault(table, "rows", "1500 rows, and the log says 1499")
    run("verify", table, "--version", 0)


@pytest.mark.parametrize(
    ("section", "column", "value", "words"),
    [
        ("minValues", "id", 2, "below the minimum"),
        ("maxValues", "real", 374.0, "above the maximum"),
        ("maxValues", "inner", {"a": 5}, '"inner.a"'),
        ("nullCount", "id", 1, "number of nulls"),
        ("nullCount", "real", 1500, "not all null"),
    ],
)
def test_statistics_in_the_log(table, section, column, value, words):
    commit(table, {"add": with_statistics(first_add(table), section, column, value)})
    assert_fault(table, "statistics", words)


@pytest.mark.parametrize(("nth", "place"), [(-1, "its footer"), (0, "its page index")])
def test_statistics_in_a_file(tmp_path, nth, place):
    path, highest = tmp_path / "rows.parquet", struct.pack("<q", 0x1234567890)
    rows = pa.table({"id": [1, 0x1234567890]})
    pq.write_table(rows, path, write_page_index=True, use_dictionary=False, compression="none")
    data = path.read_bytes()
    column = pq.read_metadata(path).row_group(0).column(0)
    pages_end = column.data_page_offset + column.total_compressed_size
    footer = len(data) - 8 - struct.unpack("<I", data[-8:-4])[0]
    parts = [data[pages_end:footer], data[footer:]]
    parts[nth] = parts[nth].replace(highest, struct.pack("<q", 2))
    path.write_bytes(data[:pages_end] + b"".join(parts))
    assert any(kind == "statistics" and place in text for kind, text in faults(path))


@pytest.mark.parametrize(
    ("tag", "words"), [("meander.keyMax", "outside the range"), ("meander.grid", "another grid")]
)
def test_tags_that_disagree_with_the_footer(table, tag, words):
    add = first_add(table)
    add["tags"][tag] = add["tags"]["meander.keyMin"]
    commit(table, {"add": add})
    assert_fault(table, "layout", words)


@pytest.mark.parametrize(
    ("swap", "words"), [((0, 1499), "outside its cube's range"), ((1, 40), "out of order")]
)
def test_rows_in_the_wrong_place(table, swap, words):
    add = first_add(table)
    path, order = table / add["path"], list(range(1500))
    order[swap[0]], order[swap[1]] = order[swap[1]], order[swap[0]]
    stored = pq.ParquetFile(path)
    rows, footer = stored.read().take(order), stored.metadata
    with pq.ParquetWriter(path, rows.schema.with_metadata(footer.metadata)) as writer:
        for size in (footer.row_group(i).num_rows for i in range(footer.num_row_groups)):
            writer.write_table(rows[:size])
            rows = rows[size:]
    commit(table, {"add": add | {"size": path.stat().st_size}})
    assert_fault(table, "layout", words)


def test_a_file_that_is_live_twice(table):
    add = first_add(table)
    commit(table, {"add": add | {"path": str(table / add["path"])}})
    assert_fault(table, "log", "live twice")


@pytest.fixture
def checkpointed(tmp_path):
    write_each(tmp_path, [1], [2], [3], [4])
    DeltaTable(tmp_path).create_checkpoint()
    return write_each(tmp_path, [5])


def test_a_log_that_was_cleaned_up_passes(checkpointed):
    forget_before(checkpointed, 2)
    assert report("verify", checkpointed)["rows"] == delta_rows(checkpointed).num_rows


@pytest.mark.parametrize("version", [1, 4])
def test_a_torn_commit_before_or_after_the_checkpoint(checkpointed, version):
    path = commits(checkpointed)[version]
    path.write_bytes(path.read_bytes()[:-20])
    assert_fault(checkpointed, "log", path.name)


def test_a_gap_before_the_checkpoint(checkpointed):
    path = commits(checkpointed)[1]
    path.unlink()
    assert_fault(checkpointed, "log", f"{path.name} is missing")


def test_a_checkpoint_that_lost_a_file(checkpointed):
    [path] = (checkpointed / "_delta_log").glob("*.checkpoint.parquet")
    lost, rows = first_add(checkpointed)["path"], pq.read_table(path)
    kept = [(add or {}).get("path") != lost for add in rows["add"].to_pylist()]
    pq.write_table(rows.filter(kept), path)
    assert_fault(checkpointed, "log", f"lacks {lost}")


@pytest.fixture
def index(tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    for name, ids in {"a": [1, 2], "b": [3], "empty": []}.items():
        pq.write_table(pa.table({"id": pa.array(ids, pa.int64())}), source / f"{name}.parquet")
    run("index", "create", tmp_path / "index", "--source", source, "--columns", "id")
    return tmp_path / "index"


def test_an_index_passes_whatever_became_of_its_source(index):
    source = index.parent / "source"
    (source / "a.parquet").rename(source / "c.parquet")
    for mode in "quick", "incremental", "full":
        run("verify", index)
        run("index", "refresh", index, "--mode", mode)
    shutil.rmtree(source)
    assert report("verify", index)["rows"] == 3


def test_an_index_that_another_engine_changed(index):
    stray = delta_rows(index, where="id = 1").set_column(1, "_meander_source", [[99]])
    write_deltalake(index, stray, mode="append")
    assert_fault(index, "index", "1 rows of no file in its manifest")
    DeltaTable(index).delete("id = 1")
    assert_fault(index, "index", "1 rows of a.parquet, and its manifest says 2")


def test_an_index_that_lost_its_manifest(index):
    [segment] = (index / "_meander" / "manifest").iterdir()
    segment.unlink()
    assert_fault(index, "index", segment.name, "--quick")
