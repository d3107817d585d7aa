import json
import os
import subprocess
import sys
from pathlib import Path

import cv2
import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import skyleaf
from skyleaf.errors import SkyleafError
from skyleaf.scoring.matching import OUTLINE, match
from skyleaf.sources import sample
from tests.scenes import SOIL, crown_layer, orchard
from tests.support import UTM, cli, cli_process, run_doc_commands, write_raster

IMAGE, TREES = orchard()


def test_a_survey_outlines_and_measures_each_tree(tmp_path):
    cli("trees", write_raster(tmp_path / "a.tif", IMAGE), "-o", out := tmp_path / "out")
    trees, truth = gpd.read_file(out / "trees.gpkg", layer="trees"), crown_layer(TREES)
    assert list(trees.columns[:6]) == ["tree_id", "label", "score", "area_m2", "diameter_m", "at_edge"]
    assert trees.crs == UTM
    assert sorted(match(trees.geometry, truth.geometry, OUTLINE)) == list(range(len(truth)))
    np.testing.assert_allclose(trees["area_m2"], trees.area, rtol=1e-4)
    np.testing.assert_allclose(np.pi * trees["diameter_m"] ** 2 / 4, trees.area, rtol=1e-3)
    summary = json.loads((out / "summary.json").read_text())
    assert summary["tree_count"] == len(pd.read_csv(out / "trees.csv")) == len(truth)
    assert summary["crown_area_m2"] == pytest.approx(truth.area.sum(), rel=0.12)
    assert summary["cover"] == pytest.approx(trees.union_all().area / (64 * 52), abs=1e-5)
    html = (out / "report.html").read_text(encoding="utf-8")
    assert html.count("data:image/jpeg") == 1
    assert "://" not in html


def test_a_photo_gives_trees_that_overlay_it_in_qgis(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), IMAGE[..., ::-1])
    trees = skyleaf.trees(tmp_path / "a.png", gsd_m=0.1).trees
    assert trees.crs is None
    assert shapely.distance(shapely.multipoints(TREES[:, :2] * (1, -1)), trees.centroid).max() < 6


@pytest.mark.parametrize(("colour", "hectares"), [(SOIL, 0.04), ((0, 0, 0), 0)])
def test_no_trees_give_valid_empty_outputs(colour, hectares, tmp_path):
    cli(
        "trees",
        write_raster(tmp_path / "a.tif", np.full((200, 200, 3), colour, np.uint8)),
        "-o",
        out := tmp_path / "out",
    )
    assert gpd.read_file(out / "trees.gpkg", layer="trees").empty
    assert "area_m2" in pd.read_csv(out / "trees.csv")
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["tree_count"], summary["surveyed_ha"]) == (0, hectares)


def test_a_bad_file_gives_one_line_and_leaves_earlier_results(tmp_path):
    cli("trees", write_raster(tmp_path / "a.tif", IMAGE), "-o", out := tmp_path / "out")
    earlier = (out / "trees.csv").read_bytes()
    (tmp_path / "notes.tif").write_text("not a raster")
    run = cli_process("trees", tmp_path / "notes.tif", "-o", out)
    assert (run.returncode, run.stderr.count("\n")) == (1, 1)
    assert "notes.tif: is not a raster" in run.stderr
    assert (out / "trees.csv").read_bytes() == earlier


WATCHED_SURVEY = """
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "os.fork", "subprocess.Popen"):
        print(event, flush=True)
        raise PermissionError(event)

sys.addaudithook(refuse)
import skyleaf
skyleaf.trees(sys.argv[1]).save(sys.argv[2])
print(*filter(sys.modules.get, ["torch", "openvino_telemetry", "matplotlib", "sklearn"]), end="")
"""


def test_a_survey_is_silent_and_needs_neither_the_network_nor_pytorch(tmp_path):
    """Libraries keep quiet under CI and pytest, so the process is given no sign of either."""
    (home := tmp_path / "home").mkdir()
    command = [
        sys.executable,
        "-c",
        WATCHED_SURVEY,
        write_raster(tmp_path / "a.tif", IMAGE),
        tmp_path / "out",
    ]
    run = subprocess.run(
        command, env={"HOME": str(home), "PATH": os.environ["PATH"]}, capture_output=True, check=True
    )
    assert (run.stdout, run.stderr, list(home.iterdir())) == (b"", b"", [])


def test_help_loads_no_heavy_library():
    code = "import sys, skyleaf.cli; print({'numpy', 'pandas', 'pydantic', 'rasterio'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_demo_finds_most_of_the_labelled_trees(tmp_path):
    try:
        result = skyleaf.demo()
    except SkyleafError as error:
        if "could not download" not in str(error):
            raise
        pytest.skip(str(error))
    assert result.summary["against_labels"]["labelled"] == 61
    assert result.summary["against_labels"]["f1"] > 0.65
    assert "OSBS_029" in (result.save(tmp_path) / "report.html").read_text(encoding="utf-8")


def test_a_wheel_with_another_checksum_is_refused(monkeypatch, tmp_path):
    def pip(command, **_):
        Path(command[-2], "deepforest.whl").write_text("something else")
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(sample, "user_cache_path", lambda name: tmp_path / name)
    monkeypatch.setattr(sample.subprocess, "run", pip)
    with pytest.raises(SkyleafError, match="SHA-256 differs"):
        sample.fetch("OSBS_029.tif")


def test_the_manual_runs(tmp_path):
    pytest.importorskip("torch")
    write_raster(tmp_path / "ortho.tif", IMAGE)
    write_raster(tmp_path / "other.tif", IMAGE)
    crown_layer(TREES).to_file(tmp_path / "crowns.gpkg")
    crown_layer(TREES).to_file(tmp_path / "other.gpkg")
    crown_layer(TREES[:3], boxes=True).buffer(3).to_file(tmp_path / "plots.gpkg")
    printed = run_doc_commands("crowns.md", tmp_path, {"--minutes 5": "--minutes 0.05"})
    assert f"{len(TREES)} trees on 0.33 ha" in printed[0]
    assert len(pd.read_csv(tmp_path / "out/plots.csv")) == 3
