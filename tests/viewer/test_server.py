import contextlib
import json
import sqlite3
import subprocess
import sys
import time

import pytest
import shapely
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import skyleaf
from skyleaf.errors import SkyleafError
from skyleaf.report.edits import current_trees
from tests.surveys import HOSTILE, Client

JSON = {"Content-Type": "application/json"}


def test_totals_follow_the_slider_and_the_edits(client, scene):
    assert (client.count(), client.count(threshold=0.9)) == (55, 5)
    client.edit("accept", 1)
    client.edit("reject", 55)
    client.edit("draw", shape=shapely.box(600, 10, 620, 30))
    totals = client.ask("state", threshold=0.9)["totals"]
    assert totals["count"] == 6
    area_m2 = shapely.area(scene[1][[0, 50, 51, 52, 53]]).sum() / 100 + 4
    assert float(dict(totals["figures"])["crown area, m²"]) == pytest.approx(area_m2, abs=0.06)


def test_a_click_gives_the_tree_and_its_plot(client, scene):
    x, y = scene[1][1].centroid.coords[0]
    found = client.ask("at", x=x, y=y)
    assert dict(found["tree"]["values"])["score"] == 0.415
    assert shapely.Polygon(found["tree"]["rings"][0]).hausdorff_distance(scene[1][1]) < 0.01
    assert dict(found["plot"]["values"])["plot_id"] == HOSTILE
    assert client.ask("at", x=x, y=y, threshold=0.5)["tree"] is None


def test_undo_and_redo(client):
    for tree in (1, 2, 3):
        client.edit("reject", tree)
    counts = []
    for action, tree in [
        ("undo", None),
        ("undo", None),
        ("redo", None),
        ("reject", 9),
        ("redo", None),
        ("undo", None),
    ]:
        client.edit(action, tree)
        counts.append(client.count())
    assert counts == [53, 54, 53, 52, 52, 53]


def test_two_pages_share_their_edits(client, result):
    with skyleaf.view(result) as other:
        assert Client(other.url).count() == 55
        client.edit("reject", 1)
        Client(other.url).edit("reject", 2)
    assert client.count() == 53


def test_edits_survive_a_kill(result):
    command = [sys.executable, "-m", "skyleaf", "view", result, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            Client(url).edit("reject", 7)
        finally:
            server.kill()
    assert set(current_trees(result)["tree_id"]) == set(range(1, 56)) - {7}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://example.org", **JSON}, 403),
        ({"Origin": "http://127.0.0.1:1", **JSON}, 403),
        ({"Origin": "null", **JSON}, 403),
        ({"Sec-Fetch-Site": "same-site", **JSON}, 403),
        ({"Host": "example.org", "Origin": "http://example.org", **JSON}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Length": "2000000", **JSON}, 413),
    ],
)
def test_only_the_page_itself_may_edit(client, result, headers, status):
    body = json.dumps({"survey": client.ask("site")["survey"], "action": "reject", "target": 1}).encode()
    assert client.fetch("api/edit", body, headers)[0] == status
    assert not (result / "edits.sqlite").exists()


def test_nothing_outside_the_result_is_served(client, result):
    (secret := result.parent / "secret.txt").write_text("secret")
    (result / "notes.txt").write_text("secret")
    assert client.fetch("files/trees.csv") == (200, (result / "trees.csv").read_bytes())
    summary = json.loads((result / "summary.json").read_text())
    (result / "summary.json").write_text(json.dumps(summary | {"files": ["../secret.txt", "link.txt"]}))
    with contextlib.suppress(OSError):
        (result / "link.txt").symlink_to(secret)
    client.ask("site")
    paths = ["files/../secret.txt", "files/%2e%2e/secret.txt", "files/link.txt", "files/notes.txt"]
    for path in [*paths, "page/..%2fapi.py", "leaflet/../../__init__.py", "api/close"]:
        assert client.fetch(path)[0] in (403, 404), path
    assert client.fetch("tiles/0/0/0/0", headers={"Host": "example.org"})[0] == 403


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"action": "reject", "target": 999}, "no tree 999"),
        ({"action": "reject", "target": 1, "survey": "earlier"}, "survey has changed"),
        ({"action": "relabel", "target": 1, "label": " "}, "label"),
        ({"action": "draw", "outline": [[-9, -9], [-5, -9], [-5, -5]]}, "off the mosaic"),
        ({"action": "draw", "outline": [[1, 1], [5, 5], [9, 9]]}, "under a pixel"),
        ({"action": "square", "target": 1}, "no longer the next"),
    ],
)
def test_a_bad_edit_is_explained_and_not_stored(client, edit, message):
    with pytest.raises(ValueError, match=message):
        client.order("edit", **edit)
    assert client.ask("state")["history"]["steps"] == 0


NUMBERS = st.floats(-100, 800) | st.floats()
EDITS = st.fixed_dictionaries(
    {
        "action": st.sampled_from(
            ["accept", "reject", "relabel", "reshape", "draw", "check", "uncheck", "undo"]
        )
    },
    optional={
        "target": st.integers(1, 60) | st.integers(),
        "label": st.text(max_size=5),
        "outline": st.lists(st.tuples(st.floats(-50, 700), st.floats(-50, 600)), min_size=3, max_size=6)
        | st.lists(st.lists(NUMBERS, max_size=3), max_size=4),
    },
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(edit=EDITS)
def test_any_edit_leaves_a_sound_survey(client, result, edit):
    body = json.dumps({"survey": client.ask("site")["survey"], **edit}).encode()
    assert client.fetch("api/edit", body, JSON)[0] in (200, 400)
    trees = current_trees(result)
    assert trees.is_valid.all() and trees["tree_id"].is_unique
    assert client.count() == len(trees)


def test_what_cannot_be_viewed_is_refused(result, client):
    with pytest.raises(SkyleafError, match="holds no Skyleaf result"):
        skyleaf.view(result.parent)
    with pytest.raises(SkyleafError, match=r"--port .* cannot be used"):
        skyleaf.view(result, port=int(client.url.rsplit(":")[-1][:-1]))
    client.edit("reject", 1)
    with contextlib.closing(sqlite3.connect(result / "edits.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(SkyleafError, match="newer Skyleaf"):
        skyleaf.view(result)
    (result / "edits.sqlite").write_bytes(b"damaged" * 100)
    with pytest.raises(SkyleafError, match=r"edits\.sqlite: cannot be read"):
        current_trees(result)
    result.with_name("林班 7.tif").unlink()
    with pytest.raises(SkyleafError, match="no longer there"):
        skyleaf.view(result)


def test_retraining_needs_checked_trees(client):
    client.edit("check", shape=shapely.box(8, 8, 150, 150))
    with pytest.raises(ValueError, match="hold 4 trees, and at least 10"):
        client.order("retrain")


def test_the_retrain_button_runs_the_command_and_shows_its_error(client, result):
    summary = result / "summary.json"
    summary.write_text(summary.read_text().replace("shipped crowns model", "lost-model"))
    client.edit("check", shape=shapely.box(0, 0, 300, 300))
    assert client.order("retrain")["running"]
    assert not client.order("retrain", stop=True)["running"]
    status = client.order("retrain")
    while status["running"]:
        time.sleep(0.2)
        status = client.ask("state")["retraining"]
    assert "was surveyed with lost-model" in status["message"]
