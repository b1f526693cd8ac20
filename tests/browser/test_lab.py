"""The explorers as a user meets them: in JupyterLab, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from lpexplore.cli import main
from tests.browser.lab import (
    LAPTOP,
    TIMEOUT_SECONDS,
    chromium,
    dial,
    jupyter_lab,
    picture,
    wait_for_map,
)

pytestmark = pytest.mark.browser
expect.set_options(timeout=TIMEOUT_SECONDS * 1000)

EMBEDDING = """import lpexplore as lp
lp.explore(
    lp.ops.embedding_backward, variant="misaligned", contract="narrow",
    width=[30, 31, 32, 33], num_rows=[17, 18],
)"""
TOLERANCE = """import numpy as np
x = np.random.default_rng(0).normal(size=(2, 500)).astype(np.float16)
lp.explore(lp.suggest(lambda x, y: x + 0.3 * (y - x), *x))"""
BROKEN = """def broken(x):
    raise ValueError("<img src=x> is not $x$")
lp.explore(lp.Op(broken, lambda x: x, "(n)"), n=[1, 2])"""
LONG_VALUE = """import lpexplore as lp
from lpexplore.display import Table
lp.record("digits", "9" * 400)
lp.live(lambda: Table(["digits", "after"], [["9" * 400, "last"]]))"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def lab():
    with jupyter_lab() as lab:
        yield lab


@pytest.fixture(scope="module")
def notebook(lab, browser):
    page = browser.new_page(viewport=LAPTOP)
    lab.open(page, "explorers", EMBEDDING, TOLERANCE, BROKEN, LONG_VALUE)
    expect(page.locator(".lp-board")).to_have_count(4)
    return page.locator(".lp-board")


@pytest.fixture
def embedding(notebook):
    board = notebook.nth(0)
    type_in(board, "num_rows", "17")
    type_in(board, "width", "30")
    expect(board.locator(".lp-verdict")).to_contain_text("510 elements")
    wait_for_map(board)
    return board


def type_in(board, name, text):
    box = dial(board, name).locator("input")
    box.fill(text)
    box.press("Enter")


def pixels(image):
    return image.evaluate(
        """async (image) => {
            await image.decode();
            const canvas = document.createElement("canvas");
            canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
            return canvas.toDataURL();
        }"""
    )


def at(image, across, down):
    size = image.bounding_box()
    return {"x": across * size["width"], "y": down * size["height"]}


def assert_renders_alone(browser, path):
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.route(re.compile("^https?:"), lambda route: route.abort())
    page.goto(path.as_uri(), wait_until="networkidle")
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    expect(page.locator("img").first).to_be_visible()
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 900)")
    return page.inner_text("body")


def test_a_slider_changes_the_picture(embedding):
    histogram = picture(embedding, "histogram").locator("img")
    source, before = histogram.get_attribute("src"), pixels(histogram)
    dial(embedding, "width").locator(".noUi-handle").press("ArrowRight")
    expect(embedding.locator(".lp-verdict")).to_contain_text("bug: misaligned")
    expect(histogram).not_to_have_attribute("src", source)
    assert pixels(histogram) != before


def test_a_click_on_the_map_opens_that_case(embedding):
    verdicts = picture(embedding, "map").locator(".lp-pointer")
    verdicts.click(position=at(verdicts, 0.88, 0.35))  # the top right of 4 by 2 cells
    expect(dial(embedding, "width").locator("input")).to_have_value("33")
    expect(dial(embedding, "num_rows").locator("input")).to_have_value("18")
    expect(embedding.locator(".lp-verdict")).to_contain_text("bug: misaligned")
    expect(embedding.locator("pre")).to_contain_text("width=33")


def test_a_size_that_cannot_fit_is_refused_in_place(embedding):
    type_in(embedding, "width", "1000000000000")
    expect(embedding.locator(".lp-verdict")).to_contain_text("GiB of memory")
    expect(picture(embedding, "histogram")).to_be_hidden()


def test_the_saved_page_renders_with_no_request(embedding, lab, browser):
    embedding.get_by_role("button", name="Save as a page").click()
    expect(embedding.locator(".lp-saved")).to_contain_text("Saved")
    (saved,) = lab.folder.glob("*.html")
    assert "width=30" in assert_renders_alone(browser, saved)


def test_an_exported_notebook_renders_with_no_request(notebook, lab, browser, tmp_path):
    source = lab.write("exported", EMBEDDING)
    assert main(["report", str(source), "--out", str(tmp_path)]) == 0
    assert "bug: misaligned" in assert_renders_alone(browser, tmp_path / "exported.html")


def test_dragging_over_the_cloud_moves_the_tolerance(notebook):
    board = notebook.nth(1)
    cloud = picture(board, "cloud").locator(".lp-pointer")
    atol = dial(board, "atol").locator("input")
    before, verdict = atol.input_value(), board.locator(".lp-verdict").inner_text()
    cloud.drag_to(cloud, source_position=at(cloud, 0.2, 0.6), target_position=at(cloud, 0.2, 0.4))
    expect(atol).not_to_have_value(before)
    expect(board.locator(".lp-verdict")).not_to_have_text(verdict)


def test_an_operators_exception_is_shown_in_place_as_text(notebook):
    expect(notebook.nth(2).locator(".lp-verdict")).to_contain_text("<img src=x> is not $x$")
    expect(dial(notebook.nth(2), "seed")).to_be_visible()


def test_a_long_value_leaves_room_for_the_other_columns(notebook, lab, browser, tmp_path):
    assert main(["report", str(lab.write("long", LONG_VALUE)), "--out", str(tmp_path)]) == 0
    page = browser.new_page(viewport=LAPTOP)
    page.goto((tmp_path / "long.html").as_uri())
    tables = [notebook.nth(3).locator("table"), *page.locator("table").all()]
    assert max(table.bounding_box()["width"] for table in tables) < LAPTOP["width"]
