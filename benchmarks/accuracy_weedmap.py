"""Train on WeedMap's soil, crop and weeds, and score on another field.

python -m benchmarks.accuracy_weedmap [--minutes 10] [--arch deeplabv3plus] [--encoder resnet18]
"""

import typer

import skyleaf
from benchmarks.common import data_folder, print_table
from skyleaf.training.presets import DEFAULT_ARCH

GSD_M = 0.01


def main(minutes: float = 10, arch: str = DEFAULT_ARCH, encoder: str | None = None) -> None:
    folder = data_folder() / "fields/weedmap"
    trained = skyleaf.train_classes(
        folder / "train", skyleaf.Training(minutes), gsd_m=GSD_M, arch=arch, encoder=encoder
    )
    summary = skyleaf.evaluate(trained.model, folder / "test", gsd_m=GSD_M).summary
    row = {
        "Network": f"{arch} {encoder or ''}".strip(),
        "Minutes": minutes,
        "Steps": trained.summary["steps"],
    }
    row |= {"Validation mean IoU": trained.summary["score_after"], "Mean IoU": summary["mean_iou"]}
    row |= {name: figures["iou"] for name, figures in summary["classes"].items()}
    print_table([row | {f"Mean {name}": summary[f"mean_{name}"] for name in ("precision", "recall", "f1")}])


if __name__ == "__main__":
    typer.run(main)
