"""The public headers compile without a warning in users' C and C++, and mean the same in both."""

import re
import subprocess

import pytest
from support import ROOT

pytestmark = pytest.mark.unsanitized
HEADERS = sorted((ROOT / "include" / "meander").glob("*.h"))
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror", f"-I{ROOT / 'include'}"]
COMPILERS = [["cc", "-xc", "-std=c11"], ["c++", "-xc++", "-std=c++17"]]


@pytest.mark.parametrize("compiler", COMPILERS, ids=["c", "c++"])
def test_each_header_stands_alone(compiler):
    subprocess.run([*compiler, *STRICT, "-fsyntax-only", *HEADERS], check=True)


def test_initializers_give_the_same_bytes_in_both_languages(tmp_path):
    text = "".join(header.read_text() for header in HEADERS)
    names = re.findall(r"#define (MDR_\w+)_INIT\s", text)
    assert len(names) > 30
    body = "".join(
        f"""{{ static const {name.lower()} fixed = {name}_INIT;
              {name.lower()} local = {name}_INIT;
              if (local.struct_size != sizeof local) return 1;
              fwrite(&fixed, sizeof fixed, 1, stdout); }}"""
        for name in names
    )
    source = tmp_path / "user.c"
    source.write_text(
        f"#include <meander/meander.h>\n#include <stdio.h>\nint main(void) {{ {body} }}\n"
    )
    printed = []
    for compiler in COMPILERS:
        subprocess.run([*compiler, *STRICT, source, "-o", tmp_path / "user"], check=True)
        printed.append(subprocess.check_output([tmp_path / "user"]))
    assert printed[0] == printed[1]
