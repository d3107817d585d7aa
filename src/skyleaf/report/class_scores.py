"""The parts of a report that score a class map, or the finding of sick trees."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skyleaf.inference.tally_task import TileTally
from skyleaf.report.class_map import legend, palette, tinted
from skyleaf.report.page import Page, new_figure
from skyleaf.scoring.compared import Compared
from skyleaf.scoring.curves import curve
from skyleaf.scoring.matching import CENTRE
from skyleaf.scoring.pixels import UNKNOWN

_CLASS_TOTALS = {
    "mean_iou": "mean IoU",
    "mean_f1": "mean F1",
    "overall_accuracy": "overall accuracy",
    "kappa": "kappa",
    "plots_right": "share of labels with IoU over 0.6",
}
_DETECTION = {
    "hits": "Hits",
    "false_alarms": "False alarms",
    "misses": "Misses",
    "true_negatives": "True negatives",
    "users_accuracy": "User's accuracy (precision)",
    "producers_accuracy": "Producer's accuracy (recall)",
    "overall_accuracy": "Overall accuracy",
    "kappa": "Kappa",
    "iou": "IoU",
}


def add_class_scores(page: Page, summary: dict[str, Any]) -> None:
    names = list(summary["classes"])
    page.heading(f"Scores at a threshold of {summary['threshold']:g}")
    page.totals({caption: summary[key] for key, caption in _CLASS_TOTALS.items()})
    page.table(pd.DataFrame([{"class": name, **row} for name, row in summary["classes"].items()]))
    page.text("Pixels by their labelled class (rows) and their mapped class (columns):")
    rows = [[name, *counts] for name, counts in zip(names, summary["confusion"], strict=True)]
    page.table(pd.DataFrame(rows, columns=["", *names]))


def add_worst_spots(
    page: Page, spots: Sequence[tuple[str, TileTally]], classes: Sequence[str], level: int
) -> None:
    colours = palette(classes)
    page.heading("Worst errors").text(f"Imagery, labels and map: {legend(classes)}." if spots else "None.")
    for name, spot in spots:
        truth, likeliest, levels = spot.planes
        layers = [
            tinted(spot.image, plane, colours)
            for plane in (truth, likeliest * (levels >= level) * (truth != UNKNOWN))
        ]
        page.image(np.hstack([spot.image, *layers]).repeat(2, axis=0).repeat(2, axis=1), Path(name).name)


def add_health_scores(page: Page, summary: dict[str, Any], images: Sequence[Compared]) -> None:
    trees, chips = summary["trees"], summary["chips"]
    page.heading(f"Scores at a threshold of {summary['threshold']:g}")
    recalls = {f"recall, {name}": recall for name, recall in trees["recall_by_label"].items()}
    page.totals({"F1": trees["f1"], "false trees per ha": trees["false_per_ha"], **recalls})
    units = {
        "By trees": {**trees, "hits": trees["matched"]},
        f"By chips of {chips['chip_m']:g} m": chips,
        f"By pixels (at {summary['pixels']['threshold']:g})": summary["pixels"],
    }
    columns = {title: pd.Series(map(row.get, _DETECTION), dtype=object) for title, row in units.items()}
    page.table(pd.DataFrame({"Measure": list(_DETECTION.values()), **columns}))
    page.text(
        "A find is right when its centre lies in a label, whatever their classes. Trees have no true "
        "negatives. Most chips are empty, so overall accuracy is high for any model: read kappa."
    )
    figure, points = new_figure(6, 3.2), curve(images, CENTRE)
    axes = figure.subplots()
    axes.plot(points.thresholds, points.precision, label="user's accuracy")
    axes.plot(points.thresholds, points.recall, label="producer's accuracy")
    axes.axvline(summary["threshold"], color="grey", linestyle=":")
    axes.set(xlabel="Threshold", ylim=(0, 1.02))
    axes.legend()
    page.figure(figure, "By trees, at other thresholds.")
