import contextlib
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyleaf.errors import SkyleafError
from skyleaf.sources import sunlight
from skyleaf.sources.cameras import read_frame
from skyleaf.sources.frame import Attitude
from tests import cameras


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder, scene = tmp_path_factory.mktemp("card"), cameras.field(size=(16, 12))
    return [cameras.p4m(folder, 1, scene)[0], cameras.micasense(folder, 1, scene / 20)[0]]


@given(
    which=st.integers(0, 1), edits=st.lists(st.tuples(st.floats(0, 0.999), st.integers(0, 255)), max_size=6)
)
def test_a_damaged_file_is_read_or_refused_clearly(originals, which, edits):
    content = bytearray(originals[which].read_bytes())
    for place, value in edits:
        content[int(place * len(content))] = value
    damaged = originals[which].with_name("damaged.tif")
    damaged.write_bytes(content)
    with contextlib.suppress(SkyleafError):
        frame = read_frame(damaged)
        assert frame.read().shape[:2] == frame.size[::-1]


def test_reading_small_gives_the_means_of_reading_whole(tmp_path):
    frame = read_frame(cameras.micasense(tmp_path, 1, cameras.field() / 20)[4])
    assert frame.read(4) == pytest.approx(frame.read().reshape(65, 4, 80, 4).mean(axis=(1, 3)), rel=2e-3)


def test_the_sun_is_where_nrels_worked_example_puts_it():
    north, east, down = sunlight.sun_direction(39.742476, -105.1786, datetime(2003, 10, 17, 19, 30, 30))
    assert np.degrees(np.arccos(-down)) == pytest.approx(50.11, abs=0.05)
    assert np.degrees(np.arctan2(east, north)) % 360 == pytest.approx(194.34, abs=0.05)


def test_a_light_sensor_tilted_to_the_sun_is_marked_down():
    southern_sun = np.array([-np.sqrt(0.5), 0, -np.sqrt(0.5)])
    facing_it = sunlight.levelling(southern_sun, Attitude(pitch=45, roll=0, yaw=0))
    through_both_faces = (1 - (0.6 / 2.6) ** 2) * (1 - (0.22 / 2.98) ** 2)
    assert facing_it == pytest.approx((np.sqrt(0.5) + 1 / 6) / (7 / 6) / through_both_faces, rel=1e-3)
