"""Whatever a label file holds, it gives valid labels or one line."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyleaf.errors import SkyleafError
from skyleaf.sources.labels import read_dataset
from tests import labelled as scene

WRITERS = {
    "a.txt": scene.yolo,
    "a.xml": scene.voc,
    "a.csv": scene.deepforest,
    "labelme.json": scene.labelme,
    "coco.json": scene.coco,
}
PIECES = st.sampled_from(
    ["", "nan", "1e999", "-", "1e30", ",", "\n", " ", '"', "<", "0", "null", "[", "\0", "é"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=6),
    lambda inner: (
        st.lists(inner, max_size=8) | st.dictionaries(st.sampled_from(["counts", "size", "id"]), inner)
    ),
    max_leaves=10,
)


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return scene.photo(tmp_path_factory.mktemp("fuzz") / "a.png")


def check(image, path):
    try:
        samples = read_dataset(image, labels=path).samples
    except SkyleafError as error:
        assert str(error).startswith(str(path))
        assert "\n" not in str(error)
    else:
        for sample in samples:
            assert sample.labels.is_valid.all()
            assert (sample.labels.area > 0).all()
            assert sample.labels.within(sample.raster.grid.footprint.buffer(1e-6)).all()


@pytest.mark.parametrize("name", WRITERS)
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 6), PIECES), min_size=1, max_size=3))
def test_damaged_text(image, name, edits):
    path = WRITERS[name](image.parent / name)
    text = path.read_text()
    for place, length, piece in edits:
        start = int(place * len(text))
        text = text[:start] + piece + text[start + length :]
    check(image, scene.save(path, text))


@pytest.mark.parametrize("name", ["labelme.json", "coco.json"])
@given(st.lists(st.integers(0, 11), min_size=1, max_size=5), VALUES)
def test_json_with_any_value_anywhere(image, name, route, value):
    path = WRITERS[name](image.parent / name)
    node = content = json.loads(path.read_text())
    for step in route:
        parent, key = node, (list(node) if isinstance(node, dict) else range(len(node)))[step % len(node)]
        if not isinstance(node := parent[key], dict | list):
            break
    parent[key] = value
    check(image, scene.save(path, content))
