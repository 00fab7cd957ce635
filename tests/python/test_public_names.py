"""No public name may disappear, and no field of a C struct may move."""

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
