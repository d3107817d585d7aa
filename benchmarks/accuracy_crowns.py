"""Crown accuracy on sites that the shipped model never saw: as shipped, and after training on each."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

import skyleaf
from benchmarks.common import data_folder, print_table
from skyleaf.workflows.train_crowns import DEFAULT_ARCH

SITES = {"bonn": 0.1, "olive": None}  # With the pixel size of those that carry none.


def scores(site: str, name: str, model: str | skyleaf.Model, minutes: float = 0) -> dict[str, object]:
    summary = skyleaf.evaluate(model, data_folder() / "crowns" / site / "test", gsd_m=SITES[site]).summary
    outline = summary["outline"]
    return {
        "Site": site,
        "Model": name,
        "Minutes": minutes,
        "Box F1": summary["box"]["f1"],
        "Outline F1": outline["f1"],
        "Precision": outline["precision"],
        "Recall": outline["recall"],
        "mAP@0.5": outline["map50"],
        "Area R² per tile": outline["image_area_r2"],
    }


def rows(
    sites: list[str], archs: list[str], training: skyleaf.Training, start: str | None, keep: Path | None
) -> Iterator[dict[str, object]]:
    for site in sites:
        yield scores(site, "as shipped", "crowns")
        for arch in archs:
            began, data = time.monotonic(), data_folder() / "crowns" / site / "train"
            trained = skyleaf.train_crowns(data, training, gsd_m=SITES[site], arch=arch, start=start)
            yield scores(site, arch, trained.model, (time.monotonic() - began) / 60)
            if keep:
                trained.save(keep / f"{site}-{arch}")


def main(
    site: list[str] | None = None,
    arch: Annotated[
        list[str] | None, typer.Option(help="Repeat it to compare networks at one budget.")
    ] = None,
    minutes: float = 5,
    steps: Annotated[int | None, typer.Option(help="A budget in place of --minutes.")] = None,
    start: Annotated[str | None, typer.Option(help="As for 'skyleaf train crowns'.")] = None,
    keep: Annotated[Path | None, typer.Option(help="A folder for the trained models.")] = None,
) -> None:
    training = skyleaf.Training(minutes, steps=steps)
    print_table(rows(site or list(SITES), arch or [DEFAULT_ARCH], training, start, keep))


if __name__ == "__main__":
    typer.run(main)
