"""The layers of docs/architecture.md."""

import re

from support import ROOT

LAYERS = [
    "base",
    "column",
    "storage",
    "filter",
    "parquet",
    "text",
    "layout",
    "source",
    "delta",
    "table",
    "rewrite",
    "ops",
]


def includes(folder):
    for file in (ROOT / folder).rglob("*.[ch]"):
        for name in re.findall(r'^#include "(\w+)/', file.read_text(), re.MULTILINE):
            yield str(file.relative_to(ROOT)), name


def test_a_folder_includes_only_those_above_it():
    assert sorted(LAYERS) == sorted(folder.name for folder in (ROOT / "src").iterdir())
    for depth, layer in enumerate(LAYERS):
        allowed = set(LAYERS[: depth + 1]) - (set() if layer in ("delta", "table") else {"delta"})
        assert [found for found in includes(f"src/{layer}") if found[1] not in allowed] == []


def test_the_command_line_and_python_use_the_public_headers_alone():
    found = [*includes("cli"), *includes("python"), *includes("examples")]
    assert [(file, name) for file, name in found if name in LAYERS] == []
