"""Every example in the README and the docs runs. manual.py tells how."""

import pytest
from manual import PAGES, blocks_of, needs_of, run_page
from support import BUILD


def cases():
    for page in PAGES:
        languages = {block.language for block in blocks_of(page) if not block.needs}
        marks = [pytest.mark.unsanitized] if "python" in languages else []
        if languages:
            yield pytest.param(page, id=page.name, marks=marks)


@pytest.mark.parametrize("page", list(cases()))
def test_examples(page, tmp_path):
    run_page(page, tmp_path, BUILD)


def test_blocks_share_their_state_and_a_failing_one_fails_its_page(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "<!-- before: mkdir inside -->\n"
        "```sh\nexport WORD=one; cd inside\n```\n"
        "```text\nfalse\n```\n"
        "```python\nimport os\n```\n"
        "- In a list:\n  ```python\n  open(os.environ['WORD'], 'w').close()\n  ```\n"
        "<!-- needs: moon -->\n```sh\nfalse | cat\ntrue\n```\n"
    )
    run_page(page, tmp_path, BUILD)
    assert (tmp_path / "inside" / "one").exists()
    assert needs_of(page) == {"moon"}
    (tmp_path / "again").mkdir()
    with pytest.raises(AssertionError, match="page.md:16"):
        run_page(page, tmp_path / "again", BUILD, ["moon"])
