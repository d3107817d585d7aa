"""The page in real headless Chromium. Set SKYLEAF_SCREENSHOTS to a folder to keep a picture of each test."""

import os
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest

from skyleaf.report.edits import current_trees
from tests.browser import SCREEN, await_tiles, launch, on_map
from tests.surveys import HOSTILE, write_survey

sync_api = pytest.importorskip("playwright.sync_api", reason="needs the playwright package")
expect = sync_api.expect
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        yield launch(playwright) or pytest.skip(
            "needs Chromium: install it, or run 'playwright install chromium'"
        )


@pytest.fixture
def page(browser, client, request):
    """The open page; it must raise no error, and ask for nothing but its own server."""
    page, faults = browser.new_page(viewport=SCREEN), []
    page.on("pageerror", faults.append)
    page.on("request", lambda sent: sent.url.startswith(client.url) or faults.append(sent.url))
    page.goto(client.url)
    await_tiles(page)
    yield page
    if folder := os.environ.get("SKYLEAF_SCREENSHOTS"):
        await_tiles(page)
        page.screenshot(path=Path(folder) / f"{request.node.name}.png")
    expect(page.locator("#error")).to_be_hidden()
    page.close()
    assert not faults


def on_screen(page, x, y):
    point = on_map(page, f"return map.latLngToContainerPoint(toLatLng([{x}, {y}]))")
    return point["x"] + page.locator("#map").bounding_box()["x"], point["y"]


def click_tree(page, shape, tree_id):
    page.mouse.click(*on_screen(page, *shape.centroid.coords[0]))
    expect(page.locator("#values dd").first).to_have_text(str(tree_id))


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=2)
    page.mouse.up()


def expect_count(page, count):
    expect(page.locator("#count")).to_have_text(str(count))


def outlined(page, shape):
    """Whether the screen shows yellow on a crown's rim."""
    await_tiles(page)
    x, y = on_screen(page, *shape.exterior.coords[0])
    picture = page.screenshot(clip={"x": x - 4, "y": y - 4, "width": 8, "height": 8})
    blue, green, red = cv2.imdecode(np.frombuffer(picture, np.uint8), cv2.IMREAD_COLOR).T
    return ((red > 200) & (green > 180) & (blue < 60)).any()


def test_open_filter_reject_draw_reload_and_export(page, scene, result):
    shapes, own = scene[1], (result / "trees.gpkg").read_bytes()
    expect_count(page, 55)
    assert outlined(page, shapes[2])
    page.locator("#threshold").fill("0.45")
    expect_count(page, 50)
    assert not outlined(page, shapes[2])

    click_tree(page, shapes[20], 21)
    page.keyboard.press("x")
    expect_count(page, 49)
    assert not outlined(page, shapes[20])

    page.keyboard.press("c")
    drag(
        page, on_screen(page, *shapes[-1].centroid.coords[0]), on_screen(page, *shapes[-1].exterior.coords[0])
    )
    expect_count(page, 50)
    page.keyboard.press("Escape")

    page.reload()
    expect_count(page, 50)
    assert outlined(page, shapes[-1])
    page.click("#export")
    with page.expect_download() as download:
        page.get_by_role("link", name="trees.csv").click()
    table = pd.read_csv(download.value.path())
    assert set(table["tree_id"][:-1]) == set(range(6, 56)) - {21}
    assert table["review"].iloc[-1] == "drawn"
    assert table["area_m2"].iloc[-1] == pytest.approx(shapes[-1].area / 100, rel=0.15)
    assert (result / "trees.gpkg").read_bytes() == own


def test_the_keyboard_steps_through_doubtful_trees(page, result):
    for key in ["n", "x", "a", "2", "x", "Control+z"]:
        page.keyboard.press(key)
    page.keyboard.press("l")
    expect(page.locator("#values dd").first).to_have_text("5")
    expect(page.locator("#redo")).to_have_attribute("title", "redo: reject")
    page.fill("#label", "dead pine")
    page.keyboard.press("Enter")
    expect(page.locator("#values dd").first).to_have_text("6")
    trees = current_trees(result).head(4)
    assert list(trees["tree_id"]) == [2, 3, 4, 5]
    assert list(trees["review"]) == ["accepted", "relabelled", "unchecked", "relabelled"]
    assert list(trees["label"]) == [HOSTILE, HOSTILE, "tree", "dead pine"]


def test_outlines_are_drawn_and_reshaped_and_ground_is_checked(page, scene, result):
    x, y = scene[1][-1].centroid.coords[0]
    page.keyboard.press("d")
    for corner in [(-20, -20), (20, -20), (20, 20), (-20, 20)]:
        page.mouse.move(*on_screen(page, x + corner[0], y + corner[1]))
        page.mouse.down()
        page.mouse.up()
        page.wait_for_timeout(120)  # Leaflet.draw ignores a click within 50 ms of the last.
    page.keyboard.press("Enter")
    expect_count(page, 56)
    assert current_trees(result)["area_m2"].iloc[-1] == pytest.approx(16, rel=0.06)

    page.keyboard.press("e")
    expect(page.locator("#hint")).to_contain_text("Drag the corners")
    drag(page, on_screen(page, x - 20, y - 20), on_screen(page, x - 40, y - 20))
    page.keyboard.press("Enter")
    expect(page.locator("#undo")).to_have_attribute("title", "undo: reshape")
    assert current_trees(result)["area_m2"].iloc[-1] == pytest.approx(20, rel=0.06)

    on_map(page, "map.setView(toLatLng([320, 260]), 0, {animate: false})")
    page.keyboard.press("m")
    drag(page, on_screen(page, 8, 8), on_screen(page, 150, 150))
    expect(page.locator("#undo")).to_have_attribute("title", "undo: check")
    assert list(current_trees(result).query("review == 'accepted'")["tree_id"]) == [1, 2, 8, 9]

    page.keyboard.press("s")
    for done in range(3):
        expect(page.locator("#check dd").first).to_have_text(str(done))
        page.click("#confirm")
    expect(page.locator("#check")).to_contain_text("estimated trees")


def test_hostile_names_stay_text_and_a_rerun_shows_up(page, scene, result):
    click_tree(page, scene[1][1], 2)
    for part in ("#legend span", "#totals dt"):
        assert HOSTILE in page.locator(part).all_inner_texts()
    assert page.locator("#values dd").all_inner_texts().count(HOSTILE) == 2  # The class, and the plot's id.
    assert page.locator("img:not(.leaflet-tile)").count() == 0

    write_survey(result, result.with_name("林班 7.tif"), scene[1], model="two")
    page.select_option("#colour", "trees.area_m2")
    expect_count(page, 56)
    expect(page.locator("#legend .ramp")).to_be_visible()
    assert page.title() == "out #1 – Skyleaf"
