"""Every example in the README and the docs runs. manual.py tells how."""

import re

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


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```$", "", page.read_text())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", prose(target).lower())
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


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
