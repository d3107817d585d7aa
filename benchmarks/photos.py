"""Accuracy of band alignment, leaf areas and plant heights."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

import skyleaf
from benchmarks.common import data_folder, print_table
from tests import drawn

_SCENES = {
    "red rod, hue on both sides of zero": {},
    "a tie across the rod": {"rod_hue": 354, "crossed": True},
    "red soil": {"rod_hue": 4, "soil": drawn.RED_SOIL},
    "the rod's foot behind the crop": {"hidden": True},
}


def camera_card(folder: Path, captures: int) -> Path:
    """Copies of the P4 Multispectral capture, each with an id of its own."""
    folder.mkdir()
    for path in (data_folder() / "frames/dji-p4m").iterdir():
        for copy in range(captures):
            content = path.read_bytes().replace(b"c7c377db642811ec98c8ce3ccab36997", b"%032d" % copy)
            (folder / f"{copy}_{path.name}").write_bytes(content)
    return folder


def _feature_gaps_px(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Distances between SIFT matches: a check that shares nothing with the alignment's own method."""
    sift = cv2.SIFT_create(4_000)
    pictures = [
        (255 * np.sqrt(plane / np.percentile(plane, 99.5)).clip(0, 1)).astype(np.uint8)
        for plane in (first, second)
    ]
    (ours, our_codes), (theirs, their_codes) = (sift.detectAndCompute(picture, None) for picture in pictures)
    pairs = cv2.BFMatcher().knnMatch(our_codes, their_codes, k=2)
    good = [best for best, next_best in pairs if best.distance < 0.6 * next_best.distance]
    return np.array([np.hypot(*np.subtract(ours[m.queryIdx].pt, theirs[m.trainIdx].pt)) for m in good])


def alignment() -> Iterator[dict[str, object]]:
    result = skyleaf.frames(data_folder() / "frames")
    for name, (capture, aligned) in result.captures.items():
        planes = dict(zip((stack := result.stack(name)).bands, stack.values, strict=True))
        raw = {frame.band: frame.read() for frame in capture.frames}
        for band, residual in aligned.residuals_px.items():
            before, after = (_feature_gaps_px(each["green"], each[band]) for each in (raw, planes))
            row = {"camera": capture.main.camera, "band": band, "patches, px": residual}
            yield row | {"SIFT before, px": np.median(before), "SIFT after, px": np.median(after)}


def leaves() -> Iterator[dict[str, object]]:
    folder, order = data_folder() / "photos/leaf-scans", ["image", "area_cm2"]
    ours = skyleaf.measure_leaves(folder, px_per_cm=826 / 21).table.sort_values(order)["area_cm2"].to_numpy()
    theirs = pd.read_csv(folder / "imagej_areas.csv").sort_values(order)["area_cm2"].to_numpy()
    yield {"scans against ImageJ": f"{len(ours)} leaves", **_errors(ours, theirs)}


def heights(count: int = 15) -> Iterator[dict[str, object]]:
    for name, scene in _SCENES.items():
        with tempfile.TemporaryDirectory() as folder:
            true = [
                drawn.side_photo(Path(folder, f"{seed}.jpg"), seed, **scene)
                for seed in range(100, 100 + count)
            ]
            table = skyleaf.measure_height(folder).table.set_index("image")
        found = table["height_cm"].reindex([f"{seed}.jpg" for seed in range(100, 100 + count)]).to_numpy()
        known = ~np.isnan(found)
        yield {
            "drawn scenes": name,
            "measured": f"{known.sum()} of {count}",
            **_errors(found[known], np.array(true)[known]),
        }


def _errors(ours: np.ndarray, true: np.ndarray) -> dict[str, object]:
    percent = 100 * np.abs(ours / true - 1)
    return {"mean error, %": percent.mean(), "worst, %": percent.max()}


if __name__ == "__main__":
    for rows in (alignment(), leaves(), heights()):
        print_table(rows)
