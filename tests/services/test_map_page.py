"""The map's page in headless Chromium."""

import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect, sync_playwright
from support import report, run


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_map(browser, tmp_path):
    page, errors, requests = browser.new_page(viewport={"width": 1280, "height": 800}), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    path = tmp_path / "map.html"

    def open_(table, *arguments):
        run("map", table, "--output", path, *arguments)
        page.goto(path.as_uri())
        expect(page.locator("#summary")).to_contain_text("cube", timeout=60_000)
        return page

    yield open_
    page.close()
    assert (errors, requests) == ([], [path.as_uri()])


def settle(page):
    page.evaluate("() => new Promise(requestAnimationFrame)")


def drag(page, start, end):
    settle(page)
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()
    settle(page)


def assert_agrees_with_explain(page, table, *arguments):
    plan = report("explain", table, "--where", page.text_content("#filter"), *arguments)
    in_cubes = plan["rows_read"] + plan["rows_pruned_by_page"]
    expect(page.locator("#rows-read")).to_have_text(f"{in_cubes:,} of {plan['rows_total']:,}")
    return in_cubes / plan["rows_total"]


def test_dragging_hovering_zooming_and_stepping(open_map, tmp_path):
    table, random = tmp_path / "points", np.random.default_rng(1)
    table.mkdir()
    columns = {
        "x": random.lognormal(0, 2, 50_000),
        "y": random.integers(-500, 500, 50_000),
        "at": random.integers(0, 2 * 10**7, 50_000).astype("datetime64[s]"),
        "the name": [f"it's {number:04}" for number in random.integers(5000, size=50_000)],
    }
    pq.write_table(pa.table(columns), table / "a.parquet", row_group_size=10_000)
    run("convert", table, "--columns", 'x,y,at,"the name"', "--cube-size", 100)
    run("optimize", table)
    page = open_map(table)

    for across, up in [(0, 1), (2, 3)]:
        page.select_option("#x-column", index=across)
        page.select_option("#y-column", index=up)
        drag(page, (400, 300), (520, 420))
        assert 0 < assert_agrees_with_explain(page, table) < 0.5

    page.mouse.move(450, 350)
    expect(page.locator("#tip")).to_contain_text("revision 1")
    ticks = page.text_content("#x-ticks")
    page.mouse.wheel(0, -600)
    expect(page.locator("#x-ticks")).not_to_have_text(ticks)
    drag(page, (300, 300), (420, 380))
    assert_agrees_with_explain(page, table)
    page.click("#unzoom")
    expect(page.locator("#x-ticks")).to_have_text(ticks)

    page.keyboard.press("ArrowLeft")
    expect(page.locator("#summary")).to_have_text(
        "Version 0 · 50,000 rows in 5 cubes · 100% staged"
    )
    assert assert_agrees_with_explain(page, table, "--version", 0) == 1
    page.keyboard.press("Escape")
    expect(page.locator("#answer")).to_be_hidden()


def test_names_and_values_stay_text(open_map, tmp_path):
    name, value = "</script><em>name", "<!--<script><em>value"
    rows = pa.table({name: [value], "nothing": pa.array([None], pa.int32())})
    pq.write_table(rows, tmp_path / "a.parquet")
    page = open_map(tmp_path / "a.parquet", "--where", f"\"{name}\" = '{value}'")
    expect(page.locator("#x-title")).to_have_text(name)
    expect(page.locator("#filter")).to_contain_text(value)
    assert page.locator("em").count() == 0


@pytest.mark.unsanitized
def test_a_hundred_thousand_cubes(open_map, tmp_path):
    x, y = np.random.default_rng(2).random((2, 450_000))
    pq.write_table(pa.table({"x": x, "y": y}), tmp_path / "rows.parquet")
    table = tmp_path / "many"
    run("append", table, tmp_path / "rows.parquet", "--columns", "x,y", "--cube-size", 4)
    page = open_map(table)
    assert page.evaluate("atlas.cubeCount") >= 100_000
    drag(page, (400, 300), (600, 500))
    assert 0 < assert_agrees_with_explain(page, table) < 0.2
    assert page.locator("*").count() < 300  # No element for each cube.
    timing = "() => { const start = performance.now(); draw(); return performance.now() - start }"
    print("milliseconds a frame:", min(page.evaluate(timing) for _ in range(5)))
