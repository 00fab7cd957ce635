"""C programs build against the installed library, by pkg-config and by CMake."""

import os
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import BUILD, ROOT

pytestmark = pytest.mark.unsanitized
EXAMPLE = ROOT / "examples" / "cluster.c"


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed in one place and then moved, as packagers do."""
    folder = tmp_path_factory.mktemp("install")
    output("cmake", "--install", BUILD, "--prefix", folder / "staged")
    return (folder / "staged").rename(folder / "moved")


def assert_clusters(program, folder, **options):
    folder.mkdir()
    pq.write_table(pa.table({"x": range(100)}), folder / "rows.parquet")
    output(program, folder, "x < 10", "x", **options)
    assert len(list(folder.glob("_delta_log/*.json"))) == 2


def test_the_command_comes_with_its_documents(prefix):
    assert (
        output(prefix / "bin/meander", "manual")
        == (prefix / "share/man/man1/meander.1").read_text()
    )
    assert "optimize" in (prefix / "share/bash-completion/completions/meander.bash").read_text()
    assert "optimize" in (prefix / "share/zsh/site-functions/_meander").read_text()


@pytest.mark.parametrize("static", [False, True])
def test_pkg_config(prefix, tmp_path, static):
    description = next(prefix.rglob("meander.pc"))
    environment = os.environ | {"PKG_CONFIG_PATH": str(description.parent)}
    ask = ["pkg-config", "--cflags", "--libs", "meander", *["--static"] * static]
    flags = output(*ask, env=environment).split()
    if static:
        flags[flags.index("-lmeander")] = description.parents[1] / "libmeander.a"
    else:
        environment["LD_LIBRARY_PATH"] = str(description.parents[1])
    output("cc", "-std=c11", EXAMPLE, "-o", tmp_path / "cluster", *flags)
    assert_clusters(tmp_path / "cluster", tmp_path / "table", env=environment)


def test_find_package(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.18)
        project(user C)
        find_package(meander REQUIRED COMPONENTS static)
        foreach(kind meander static)
          add_executable(with_${{kind}} "{EXAMPLE}")
          target_link_libraries(with_${{kind}} meander::${{kind}})
        endforeach()""")
    output(
        "cmake", "-GNinja", "-S", tmp_path, "-B", tmp_path / "b", f"-DCMAKE_PREFIX_PATH={prefix}"
    )
    output("cmake", "--build", tmp_path / "b")
    for kind in ("meander", "static"):
        assert_clusters(tmp_path / "b" / f"with_{kind}", tmp_path / kind)
