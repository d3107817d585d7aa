"""Labelled imagery in every usual form, read into one."""

from pathlib import Path

from skyleaf.errors import SkyleafError
from skyleaf.paths import PathLike, Paths, as_list
from skyleaf.sources.bands import BandChoice
from skyleaf.sources.cubes import band_files
from skyleaf.sources.dataset import Dataset
from skyleaf.sources.labels.ground import RIM
from skyleaf.sources.labels.notes import Notes
from skyleaf.sources.labels.points import read_points
from skyleaf.sources.labels.samples import Classes, read_samples
from skyleaf.sources.labels.sets import LabelSet, checked, read_sets

__all__ = ["read_cube_labels", "read_dataset", "read_points"]


def read_dataset(
    data: Paths,
    *,
    labels: PathLike | None = None,
    labelled_area: PathLike | None = None,
    gsd_m: float | None = None,
    bands: BandChoice = None,
    point_radius_m: float | None = None,
    rim: float = RIM,
) -> Dataset:
    """Read rasters with `labels`, folders in a usual layout, or TOML lists of such sets.

    No pixel size is needed, unless points are to become discs of `point_radius_m`. Pixels are not read.
    Where the labelled ground is not outlined, it reaches `rim` crown widths beyond the labels.
    """
    shared = {"gsd": gsd_m, "bands": bands, "point_radius": point_radius_m}
    files = {key: str(path) for key, path in (("labels", labels), ("labelled_area", labelled_area)) if path}
    classes, notes = Classes(), Notes()
    samples = [
        sample
        for spec in _sets(as_list(data), shared, files)
        for sample in read_samples(spec, classes, notes, rim)
    ]
    return Dataset(samples, classes.names, notes.sentences())


def read_cube_labels(cube: PathLike, labels: PathLike, gsd_m: float | None = None) -> Dataset:
    """One raster's labels. A folder is here one cube with a file a band, not a set of images."""
    return read_dataset(
        band_files(Path(cube))[0] if Path(cube).is_dir() else cube, labels=labels, gsd_m=gsd_m
    )


def _sets(paths: list[str], shared: dict, files: dict[str, str]) -> list[LabelSet]:
    """Each folder is a set of its own, unless one file labels them all."""
    if not paths:
        raise SkyleafError("No data was given; give rasters with --labels, a folder or a TOML list.")
    lists = [path for path in paths if path.lower().endswith(".toml")]
    if lists and files and len(lists) == len(paths):
        raise SkyleafError(
            f"{lists[0]}: names its own labels; put {' and '.join(files)} in its [[set]] tables."
        )
    sets = [spec for path in lists for spec in read_sets(Path(path), shared)]
    others = [path for path in paths if path not in lists]
    groups = [others] if others and "labels" in files else [[path] for path in others]
    return sets + [checked({"path": group, **shared, **files}, group[0]) for group in groups]
