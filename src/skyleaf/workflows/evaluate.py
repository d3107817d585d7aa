"""`skyleaf evaluate`."""

from dataclasses import dataclass
from pathlib import Path

from skyleaf.errors import SkyleafError
from skyleaf.inference.model import SHIPPED, Model
from skyleaf.paths import PathLike, Paths, as_list
from skyleaf.report.files import write_csv
from skyleaf.report.page import Page
from skyleaf.report.result import Result
from skyleaf.sources.bands import BandChoice
from skyleaf.sources.identity import identify
from skyleaf.sources.labels import read_dataset
from skyleaf.workflows.assess_crowns import assess_crowns
from skyleaf.workflows.assessment import Assess, Assessment

_ASSESS: dict[str, Assess] = {"crowns": assess_crowns}


@dataclass(repr=False)
class Evaluation(Result):
    """A model's scores; `assessment.per_image` has a row an image."""

    command = "evaluate"
    assessment: Assessment

    def headline(self) -> str:
        return self.assessment.headline()

    def write(self, folder: Path) -> None:
        write_csv(self.assessment.per_image, folder / "images.csv")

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
) -> Evaluation:
    """Score a model (a folder, or "crowns" or "health" for a shipped one) at its own threshold."""
    is_shipped = model in ("crowns", "health") and not Path(str(model), "card.json").exists()
    model = Model.load(SHIPPED / str(model) if is_shipped else model)
    if threshold is not None and not 0 < threshold <= 1:
        raise SkyleafError(f"--threshold {threshold}: give a score above 0 and at most 1.")
    dataset = read_dataset(data, labels=labels, labelled_area=labelled_area, gsd_m=gsd_m, bands=bands)
    assessment = _ASSESS[model.card.task](model, dataset.samples, threshold or model.card.threshold)
    trained_on = set(model.card.training.get("raster_digests", []))
    notes = list(dataset.notes)
    if seen := sum(short_digest(sample.raster.path) in trained_on for sample in dataset.samples):
        notes.append(f"The model was trained on {seen} of these images: scores on that ground flatter it.")
    summary = {
        **assessment.summary,
        "notes": notes,
        "settings": {"gsd_m": gsd_m, "bands": bands},
        "inputs": {"data": [identify(path) for path in as_list(data)], "labels": labels and identify(labels)},
        "model": model.identity,
    }
    return Evaluation(summary, assessment)


def short_digest(path: str) -> str:
    """Enough to know an image again, without telling where it is kept."""
    return identify(path).get("digest", "")[:12]
