"""Tables whose properties or schema another tool has changed in ways that Meander never would."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_logs import actions, commit, protocol, settings, write_each
from support import assert_same_rows, delta_rows, error, report, run

LAST_ID, REVISION = "meander.lastRevisionID", "meander.revision.1"


def points(ids, note="old"):
    return pa.table({"id": ids, "y": [i * 37 % 101 for i in ids], "note": [note] * len(ids)})


@pytest.fixture(params=[{LAST_ID}, {LAST_ID, REVISION}], ids=["the-last-id", "the-revision-too"])
def forgetful(request, tmp_path):
    """Indexed files in a table that has lost these properties."""
    table = tmp_path / "table"
    pq.write_table(points(range(400)), tmp_path / "old.parquet")
    run("append", table, tmp_path / "old.parquet", "--columns", "id", "--cube-size", 50)
    kept = actions(table, "metaData")[0]["configuration"].items()
    commit(table, settings(table, {key: value for key, value in kept if key not in request.param}))
    return table


def test_without_a_current_revision_files_are_changed_as_staging(forgetful, tmp_path):
    assert report("status", forgetful)["staging"]["rows"] == 400
    pq.write_table(points(range(390, 410), "new"), tmp_path / "new.parquet")
    run("merge", forgetful, tmp_path / "new.parquet", "--on", "id")
    run("delete", forgetful, "--where", "id < 10")
    run("verify", forgetful)
    expected = pa.concat_tables([points(range(10, 390)), points(range(390, 410), "new")])
    assert_same_rows(delta_rows(forgetful), expected)


def test_old_files_do_not_pass_for_those_of_a_new_revision(forgetful):
    assert report("convert", forgetful, "--columns", "y", "--cube-size", 50)["revision"] == 2
    run("optimize", forgetful, "--full")
    assert report("explain", forgetful, "--where", "y = 7")["rows_pruned_by_cube"] > 300
    assert_same_rows(delta_rows(forgetful), points(range(400)))


TWINS = [pa.array([3, 4]), pa.array([[5], [6]])]


@pytest.mark.parametrize("command", ["scan", "status", "advise"])
@pytest.mark.parametrize(
    ("rows", "path"),
    [
        (pa.table(TWINS, names=["a", "a"]), "a"),
        (pa.table({"s": pa.StructArray.from_arrays(TWINS, ["a", "a"])}), "s.a"),
    ],
    ids=["columns", "struct-fields"],
)
def test_parquet_with_one_name_twice_is_refused(tmp_path, command, rows, path):
    pq.write_table(rows, tmp_path / "a.parquet")
    assert f'named "{path}"' in error(command, tmp_path, code=2)


@pytest.mark.parametrize(
    ("names", "physical_names", "words"),
    [("aa", "xy", 'named "a"'), ("ab", "xx", 'physical name, "x"')],
)
def test_a_log_with_one_name_twice_is_corrupt(tmp_path, names, physical_names, words):
    write_each(tmp_path, [1])
    types = ["long", {"type": "array", "elementType": "long", "containsNull": True}]
    fields = [
        {
            "name": names[i],
            "type": types[i],
            "nullable": True,
            "metadata": {
                "delta.columnMapping.id": i + 1,
                "delta.columnMapping.physicalName": physical_names[i],
            },
        }
        for i in range(2)
    ]
    mapped = settings(tmp_path, {"delta.columnMapping.mode": "name"})
    mapped["metaData"]["schemaString"] = json.dumps({"type": "struct", "fields": fields})
    commit(tmp_path, protocol(["columnMapping"], ["columnMapping"]), mapped)
    assert words in error("scan", tmp_path, code=5)
