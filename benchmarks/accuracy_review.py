"""The loop of view, correct, retrain and survey again on one olive parcel, scored on the test parcels.

    python -m benchmarks.accuracy_review [MINUTES [PARCEL]]

The corrections come from the parcel's labels, and go through the requests that the page makes.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import shapely

import skyleaf
from benchmarks.common import data_folder, print_table
from skyleaf.report.edits import current_trees
from skyleaf.scoring.matching import BOX, UNMATCHED, Rule, match
from skyleaf.sources.labels import read_dataset
from skyleaf.viewer.frame import Frame
from tests.surveys import Client

MOST_TREES = 60
GOOD_ENOUGH = Rule("outline", 0.8)  # A closer outline than this is left as the model drew it.


def area_with_few_trees(crowns: np.ndarray, frame: Frame) -> shapely.Polygon:
    """One end of the parcel, as far as it touches no more than 60 crowns."""
    axis, box = int(frame.height > frame.width), [0, 0, frame.width, frame.height]
    box[2 + axis] = np.sort(shapely.bounds(crowns)[:, axis])[MOST_TREES] - 0.01
    return shapely.box(*box)


def correct(client: Client, folder: Path, frame: Frame, crowns: np.ndarray) -> dict[str, int]:
    area, own = area_with_few_trees(crowns, frame), current_trees(folder)
    found, ids = frame.to_page(own.geometry.to_numpy()), own["tree_id"].tolist()
    matches, close = (match(found, crowns, rule, own["score"]) for rule in (BOX, GOOD_ENOUGH))
    wanted = np.flatnonzero(shapely.intersects(crowns, area))
    false = np.flatnonzero((matches == UNMATCHED) & shapely.intersects(found, area))
    poor = np.flatnonzero(np.isin(matches, wanted) & (close == UNMATCHED))
    missed = np.setdiff1d(wanted, matches)
    for row in false:
        client.edit("reject", ids[row])
    for row in poor:
        client.edit("reshape", ids[row], crowns[matches[row]])
    for crown in crowns[missed]:
        client.edit("draw", shape=crown)
    client.edit("check", shape=area)
    return {"trees checked": len(wanted), "rejected": len(false), "reshaped": len(poor), "drawn": len(missed)}


def retrain(client: Client, minutes: float) -> None:
    status = client.order("retrain", minutes=minutes)
    while status["running"]:
        time.sleep(2)
        status = client.ask("state")["retraining"]
    print(status["message"])


def scores(name: str, model: Path | str, test: Path) -> dict[str, object]:
    summary = skyleaf.evaluate(model, test).summary
    return {"model": name, "outline F1": summary["outline"]["f1"], "box F1": summary["box"]["f1"]}


def main(minutes: str = "5", parcel: str = "109") -> None:
    olive = data_folder() / "crowns" / "olive"
    sample = next(s for s in read_dataset(olive / "train").samples if Path(s.raster.path).stem == parcel)
    frame = Frame.round([sample.raster.grid])
    labels = frame.to_page(sample.labels.geometry.to_numpy())
    crowns = np.array(
        [shapely.Polygon(max(shapely.get_parts(crown), key=shapely.area).exterior) for crown in labels]
    )
    with tempfile.TemporaryDirectory() as scratch:
        started = time.perf_counter()
        folder = skyleaf.trees(sample.raster.path).save(Path(scratch, "survey"))
        with skyleaf.view(folder) as viewer:
            edits = correct(Client(viewer.url), folder, frame, crowns)
            retrain(Client(viewer.url), float(minutes))
        print_table(
            [{"parcel": parcel, **edits, "whole loop, minutes": (time.perf_counter() - started) / 60}]
        )
        models = {"shipped": "crowns", "retrained": folder / "rounds" / "1" / "model"}
        print_table(scores(name, model, olive / "test") for name, model in models.items())


if __name__ == "__main__":
    main(*sys.argv[1:])
