"""Train on the standing dead trees of three US states, and score on two others.

python -m benchmarks.accuracy_dead_trees [--minutes 5] [--arch mobilenetv4-unet]
"""

import typer

import skyleaf
from benchmarks.common import data_folder, print_table
from skyleaf.training.presets import DEFAULT_ARCH

GSD_M = 0.6


def scores(model: skyleaf.Model) -> dict[str, float]:
    summary = skyleaf.evaluate(model, data_folder() / "health/usa-dead-trees/test", gsd_m=GSD_M).summary
    return {
        "Pixel IoU": summary["pixels"]["iou"],
        "Tree recall": summary["trees"]["recall"],
        "Tree F1": summary["trees"]["f1"],
        "Chip kappa": summary["chips"]["kappa"],
    }


def main(minutes: float = 5, arch: str = DEFAULT_ARCH) -> None:
    folder = data_folder() / "health/usa-dead-trees/train"
    trained = skyleaf.train_health(folder, skyleaf.Training(minutes), gsd_m=GSD_M, arch=arch)
    run = {"Network": arch, "Minutes": minutes, "Steps": trained.summary["steps"]}
    print_table(
        [run | {"Validation IoU": trained.summary["validation"]["pixels"]["iou"]} | scores(trained.model)]
    )


if __name__ == "__main__":
    typer.run(main)
