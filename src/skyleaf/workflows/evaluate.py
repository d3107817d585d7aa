"""`skyleaf evaluate`."""

from dataclasses import dataclass
from pathlib import Path

from skyleaf.errors import SkyleafError
from skyleaf.inference.model import Model
from skyleaf.paths import PathLike, Paths, as_list
from skyleaf.report.files import write_csv
from skyleaf.report.page import Page
from skyleaf.report.result import Result
from skyleaf.sources.bands import BandChoice
from skyleaf.sources.identity import identify
from skyleaf.workflows.assess_classes import assess_classes
from skyleaf.workflows.assess_crowns import assess_crowns
from skyleaf.workflows.assess_health import assess_health
from skyleaf.workflows.assess_points import assess_points
from skyleaf.workflows.assessment import Assess, Assessment
from skyleaf.workflows.pixel_inputs import named_model, read_for
from skyleaf.workflows.survey import Site

_ASSESS: dict[str, Assess] = {"crowns": assess_crowns, "health": assess_health, "classes": assess_classes}


@dataclass(repr=False)
class Evaluation(Result):
    """A model's scores; `assessment.per_image` has a row an image, or a ground point."""

    command = "evaluate"
    assessment: Assessment

    def headline(self) -> str:
        return self.assessment.headline()

    def write(self, folder: Path) -> None:
        write_csv(
            self.assessment.per_image, folder / ("points.csv" if "points" in self.summary else "images.csv")
        )

    def page(self) -> Page:
        page = Page("Evaluation", self.headline()).notes(self.summary["notes"])
        self.assessment.add_to(page)
        return page


def evaluate(
    model: PathLike | Model,
    data: Paths,
    *,
    labels: PathLike | None = None,
    labelled_area: PathLike | None = None,
    gsd_m: float | None = None,
    bands: BandChoice = None,
    threshold: float | None = None,
    point_radius_m: float | None = None,
    points: PathLike | None = None,
) -> Evaluation:
    """Score a model (a folder, or "crowns" or "health" for a shipped one) at its own threshold.

    `points` are GPS positions of trees, taken on the ground, to score against in place of labels; a tree
    counts as found if an outline lies within `point_radius_m` of its point.
    """
    model = named_model(model)
    if threshold is not None and not 0 < threshold <= 1:
        raise SkyleafError(f"--threshold {threshold}: give a score above 0 and at most 1.")
    if points and (labels or labelled_area):
        raise SkyleafError(f"{points}: stands in for --labels and --labelled-area; give one or the other.")
    threshold = threshold or model.card.threshold
    assessment: Assessment
    if points:
        site = Site.open(data, model, gsd_m, bands, None)
        assessment = checked = assess_points(site, points, point_radius_m, threshold)
        notes, paths = checked.notes, as_list(data)
    else:
        reading = {"labelled_area": labelled_area, "gsd_m": gsd_m, "point_radius_m": point_radius_m}
        dataset = read_for(model.card.task, data, labels=labels, bands=bands, **reading)
        assessment = _ASSESS[model.card.task](model, dataset.samples, threshold)
        notes, paths = list(dataset.notes), [sample.raster.path for sample in dataset.samples]
    trained_on = set(model.card.training.get("raster_digests", []))
    if seen := sum(short_digest(path) in trained_on for path in paths):
        notes.append(f"The model was trained on {seen} of these images: scores on that ground flatter it.")
    files = {name: path and identify(path) for name, path in (("labels", labels), ("points", points))}
    summary = {
        **assessment.summary,
        "notes": notes,
        "settings": {"gsd_m": gsd_m, "bands": bands, "point_radius_m": point_radius_m},
        "inputs": {"data": [identify(path) for path in as_list(data)], **files},
        "model": model.identity,
    }
    return Evaluation(summary, assessment)


def short_digest(path: str) -> str:
    """Enough to know an image again, without telling where it is kept."""
    return identify(path).get("digest", "")[:12]
