"""No public name may disappear, no C signature change, and no field of a C struct move."""

import warnings

import pytest
from public_names import KINDS, present, promised


@pytest.mark.unsanitized
@pytest.mark.parametrize("kind", KINDS)
def test_every_promised_name_is_present(kind):
    listed, found = {name for name in promised() if name.startswith(f"{kind} ")}, present(kind)
    assert listed
    assert sorted(listed - found) == []
    if new := sorted(found - listed):
        warnings.warn(f"run `make names` to promise these too: {new}", stacklevel=1)


def test_every_promised_function_has_a_signature():
    names = promised()
    signatures = " ".join(name for name in names if name.startswith("c signature "))
    functions = [name.split()[-1] for name in names if name.startswith("c function ")]
    assert functions
    assert [name for name in functions if f"{name}(" not in signatures] == []
