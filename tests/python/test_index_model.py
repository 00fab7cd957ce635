"""Random changes and refreshes of an index, against DuckDB on the files that it should know."""

import itertools
import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import assert_same_rows, delta_rows, report, run, scan

LEVELS = [["y=1", "y=2"], ["m=1", "m=11", "m=2"], ["a.parquet", "b.parquet"]]
WILDCARDS = [["*", "y=?"], ["*", "m=1*", "m=[12]"], ["*", "a*"]]
PATHS = ["/".join(parts) for parts in itertools.product(*LEVELS)]
COLUMNS = "user,amount,y,m"


def covers(patterns, path):
    return not patterns or any(
        all(map(fnmatchcase, path.split("/"), pattern.split("/"))) for pattern in patterns
    )


class Model:
    """Each version of a file is kept in a folder of its own, where DuckDB reads it."""

    def __init__(self, folder, seed):
        self.folder = folder
        self.index = folder / "idx"
        self.random = random.Random(seed)
        self.versions = itertools.count(1)
        self.present, self.known, self.indexed = {}, {}, {}
        self.engine = duckdb.connect(config={"threads": 1})

    def write(self, path):
        version = next(self.versions)
        users = [self.random.randrange(50) for _ in range(self.random.choice([0, 3, 3, 40]))]
        columns = {"user": users, "amount": [version] * len(users), "note": [-u for u in users]}
        kept, live = self.folder / f"v{version}" / path, self.folder / "data" / path
        for file in (kept, live):
            file.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({k: pa.array(v, pa.int64()) for k, v in columns.items()}), kept)
        shutil.copy(kept, live)
        os.utime(live, (version, version))
        self.present[path] = kept

    def change(self):
        for path in self.random.sample(PATHS, self.random.randrange(5)):
            if path in self.present and self.random.random() < 0.5:
                (self.folder / "data" / path).unlink()
                del self.present[path]
            else:
                self.write(path)

    def choose_patterns(self):
        levels = [names + wild for names, wild in zip(LEVELS, WILDCARDS, strict=True)]
        return [
            "/".join(map(self.random.choice, levels[: self.random.randint(1, 3)]))
            for _ in range(self.random.choice([0, 1, 1, 2]))
        ]

    def flags(self, patterns):
        roots = ["", "data/", f"{self.folder}/data/"]
        return [f"--pattern={self.random.choice(roots)}{pattern}" for pattern in patterns]

    def seen(self, listed):
        """The index's files, after a look at the paths that `listed` accepts."""
        kept = {path: file for path, file in self.known.items() if not listed(path)}
        return kept | {path: file for path, file in self.present.items() if listed(path)}

    def is_recorded(self, path):
        return path in self.known and self.known[path] != self.indexed.get(path)

    def refresh(self):
        patterns = self.choose_patterns()
        mode = self.random.choice(["incremental", "incremental", "quick", "quick", "full"])
        result = report("index", "refresh", self.index, "--mode", mode, *self.flags(patterns))
        settles = mode != "quick"
        self.known = self.seen(lambda p: covers(patterns, p) or (settles and self.is_recorded(p)))
        if settles:
            self.indexed = dict(self.known)
        assert result["sources_total"] == len(self.known)

    def check(self, actual, files, columns=COLUMNS, where="true"):
        if not files:
            assert actual.num_rows == 0
            return
        query = f"select {columns} from read_parquet(?, hive_partitioning = true) where {where}"
        expected = self.engine.sql(query, params=[list(map(str, files.values()))])
        assert_same_rows(actual, pa.table(expected))


@pytest.mark.parametrize("seed", range(4))
def test_model(seed, tmp_path):
    model = Model(tmp_path, seed)
    for path in model.random.sample(PATHS, 5):
        model.write(path)
    source = tmp_path / ["data", "data/*/*/*.parquet"][seed % 2]
    layout = ["--columns", "user,m", "--include", "amount,y", "--cube-size", 8, "--file-size", 1500]
    run("index", "create", model.index, "--source", source, *layout)
    model.known, model.indexed = dict(model.present), dict(model.present)
    for _ in range(15):
        model.change()
        where = f"user < {model.random.randrange(60)}"
        found = scan(model.index, "--fresh", "--select", "user,note,m", "--where", where)
        model.check(found, model.present, "user,note,m", where)
        model.check(scan(model.index, "--fresh", "--select", COLUMNS), model.present)
        model.refresh()
        # Until they are settled, recorded files are read as they are now.
        model.check(scan(model.index, "--select", COLUMNS), model.seen(model.is_recorded))
        if model.random.random() < 0.2:
            run("optimize", model.index)
            run("vacuum", model.index, "--retain", 0, "--force")
    run("verify", model.index)
    model.check(delta_rows(model.index).select(COLUMNS.split(",")), model.indexed)


def test_refreshes_at_once_index_no_file_twice(tmp_path):
    model = Model(tmp_path, 1)
    model.write(PATHS[0])
    layout = ["--columns", "user", "--include", "amount,y,m"]
    run("index", "create", model.index, "--source", tmp_path / "data", *layout)
    refresh = ["index", "refresh", model.index]
    patterns = ["y=1", "*/m=1*", "y=2", "*/m=2"]
    rivals = [[*refresh, "--pattern", pattern] for pattern in patterns]
    rivals += [refresh, ["optimize", model.index, "--full"]]
    with ThreadPoolExecutor(len(rivals)) as pool:
        for _ in range(5):
            for path in PATHS:
                model.write(path)
            results = list(pool.map(lambda arguments: report(*arguments), rivals))
            assert sum(result.get("sources_added", 0) for result in results) == len(PATHS)
            model.check(scan(model.index, "--select", COLUMNS), model.present)
