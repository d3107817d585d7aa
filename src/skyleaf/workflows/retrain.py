"""`skyleaf retrain`: learn from the areas that were marked as checked, and survey again."""

import inspect
import itertools
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import shapely

import skyleaf
from skyleaf.errors import SkyleafError
from skyleaf.inference.compute import Compute
from skyleaf.inference.model import SHIPPED, Model
from skyleaf.paths import PathLike
from skyleaf.report.edits import Review
from skyleaf.report.folder import SUMMARY, claim
from skyleaf.report.journal import TRAINING, Mark
from skyleaf.report.result import Result
from skyleaf.report.saved_survey import SavedSurvey, source_rasters
from skyleaf.sources.dataset import Dataset, Sample
from skyleaf.sources.geometry import clipped
from skyleaf.sources.grid import reproject
from skyleaf.sources.raster import Raster
from skyleaf.workflows.training_run import TrainedModel, Training

ROUNDS = "rounds"
_TASKS = {"trees": "crowns", "health": "health"}
_LEAST_TREES = 10


@dataclass(frozen=True)
class Retrained:
    """A round that is done and saved: the `training`, the new `survey`, and where the model is kept."""

    training: TrainedModel
    survey: Result
    model_folder: Path
    notes: tuple[str, ...] = ()

    def headline(self) -> str:
        return " ".join([self.survey.headline(), self.training.headline(), *self.notes])


def retrain(
    folder: PathLike,
    training: Training | None = None,
    *,
    include_random: bool = False,
    start: PathLike | Model | None = None,
) -> Retrained:
    """Train on the checked areas of a result folder, and survey its rasters again into the same folder.

    Training goes on from the survey's model, or from `start`. The new model and the earlier survey are
    kept in `rounds/1`, `rounds/2` and so on. See `checked_labels` for `include_random`.
    """
    review = Review(survey := SavedSurvey(folder))
    ground, labels = checked_labels(review, include_random)
    command, training = survey.summary["command"], training or Training()
    run, first = getattr(skyleaf, command), Model.load(start or _model_folder(survey), _TASKS[command])
    rasters, options = source_rasters(survey.folder, survey.summary), _options(run, survey.summary)
    dataset, notes = _dataset(review, rasters, ground, labels), _drop_calibration(options, survey.summary)
    with claim(folder, command) as work:
        train = getattr(skyleaf, f"train_{first.card.task}")
        trained = train(dataset, replace(training, checkpoints=work), arch=first.card.arch, start=first)
        kept = next(
            path for n in itertools.count(1) if not (path := survey.folder / ROUNDS / str(n)).exists()
        )
        model = Model.load(trained.save(kept / "model"))
        taught = shapely.union(ground, review.trained_by(first.identity["digest"]))
        survey.journal.add(TRAINING, [Mark("trained", None, "trained", taught, model.identity["digest"])])
        paths = [raster.path for raster in rasters]
        result = run(
            paths, model=model, compute=Compute(checkpoints=work), progress=training.progress, **options
        )
        _copy_result(survey, kept / "survey-before")
        result.save(folder)
    return Retrained(trained, result, kept / "model", notes)


def checked_labels(review: Review, include_random: bool) -> tuple[shapely.Geometry, gpd.GeoDataFrame]:
    """The ground to train on, and its trees.

    Random squares are kept for measuring, unless `include_random` is set or nothing else was checked.
    """
    folder, command = review.survey.folder, review.survey.summary["command"]
    if command not in _TASKS:
        raise SkyleafError(
            f"{folder}: is an export; retrain the folder that 'skyleaf trees' or 'health' wrote."
        )
    chosen = [area for area in review.areas if include_random or not area.side_m] or review.areas
    ground = shapely.union_all([area.outline for area in chosen])
    labels = review.kept[review.kept.intersects(ground)]
    if len(labels) < _LEAST_TREES:
        raise SkyleafError(
            f"{folder}: the checked areas to train on hold {len(labels)} trees, and at least "
            f"{_LEAST_TREES} are needed; on the review page, correct some 50 and mark their area as checked."
        )
    return ground, labels


def _dataset(
    review: Review, rasters: list[Raster], ground: shapely.Geometry, labels: gpd.GeoDataFrame
) -> Dataset:
    """Where rasters overlap, the ground goes to the first, which is the one that the page showed."""
    summary, crs, samples = review.survey.summary, review.survey.crs, []
    for raster in rasters:
        grid = raster.grid
        footprint = reproject(grid.footprint, grid.crs, crs)
        area, ground = ground.intersection(footprint).buffer(0), ground.difference(footprint)
        if area.area > 0:
            on = labels[labels.intersects(area)]
            outlines = clipped(reproject(on.geometry.to_numpy(), crs, grid.crs), grid.footprint)
            table = gpd.GeoDataFrame(
                {"label": list(on["label"]), "is_box": False}, geometry=outlines, crs=grid.crs
            )
            placed = reproject(area, crs, grid.crs)
            samples.append(
                Sample(
                    raster, table[~table.is_empty], placed, raster.name, bands=summary["settings"]["bands"]
                )
            )
    known, used = tuple(summary["counts_by_label"]), set(labels["label"])
    return Dataset(
        samples, known if used <= set(known) else tuple(name for name in review.classes if name in used)
    )


def _model_folder(survey: SavedSurvey) -> Path:
    """By its digest, so that it is found in a result folder that was moved, too."""
    named = survey.summary["model"]
    shipped = SHIPPED / _TASKS[survey.summary["command"]]
    for folder in [Path(named["name"]), *survey.folder.glob(f"{ROUNDS}/*/model"), shipped]:
        if (folder / "card.json").is_file() and Model.load(folder).identity["digest"] == named["digest"]:
            return folder
    if named["name"].startswith("shipped"):
        return shipped
    raise SkyleafError(
        f"{survey.folder}: was surveyed with {named['name']}, which is gone or has changed; give a model "
        "to start from with --start."
    )


def _options(run: Callable[..., Result], summary: dict[str, Any]) -> dict[str, Any]:
    """The earlier survey's settings and files, but for the threshold, which belongs to the model."""
    files = {name: source["path"] for name, source in summary["inputs"].items() if isinstance(source, dict)}
    for path in files.values():
        if "://" not in path and not Path(path.partition("|")[0]).exists():
            raise SkyleafError(f"{path}: was used by the survey, and is no longer there; put it back.")
    accepted = set(inspect.signature(run).parameters) - {"threshold", "model", "compute", "progress"}
    return {name: value for name, value in (summary["settings"] | files).items() if name in accepted}


def _drop_calibration(options: dict[str, Any], summary: dict[str, Any]) -> tuple[str, ...]:
    """Take a biomass model that is tied to the earlier crown model out of `options`, and say so."""
    if not summary.get("biomass", {}).get("calibration", {}).get("crown_models"):
        return ()
    return (f"{options.pop('biomass')} holds only for the earlier crown model; calibrate and fit again.",)


def _copy_result(survey: SavedSurvey, target: Path) -> None:
    target.mkdir()
    for name in [*survey.summary["files"], SUMMARY]:
        if (source := survey.folder / Path(name).name).is_file():
            shutil.copyfile(source, target / source.name)
