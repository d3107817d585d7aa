import numpy as np
import pytest
import shapely

import skyleaf
from tests.scenes import orchard
from tests.support import write_raster
from tests.surveys import HOSTILE, Client, discs, write_survey


@pytest.fixture(scope="session")
def scene():
    """A simulated orchard of 56 trees: its image, and their outlines in its pixels."""
    image, trees = orchard()
    return image, discs(trees[:, :3])


@pytest.fixture
def result(tmp_path, scene):
    """A survey that missed the last tree. Scores rise with the id, and tree 2 has a hostile class."""
    image, found = scene[0], scene[1][:-1]
    labels = ["tree", HOSTILE, *["tree"] * (len(found) - 2)]
    scores, plots = (0.405 + 0.01 * np.arange(len(found))).round(3), {HOSTILE: shapely.box(5, 5, 150, 150)}
    mosaic = write_raster(tmp_path / "Área 1" / "林班 7.tif", image)
    return write_survey(tmp_path / "Área 1" / "out #1", mosaic, found, scores, labels, plots_px=plots)


@pytest.fixture
def client(result):
    with skyleaf.view(result) as viewer:
        yield Client(viewer.url)
