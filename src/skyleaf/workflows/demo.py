"""`skyleaf demo`."""

from dataclasses import dataclass

from skyleaf.report.page import Page
from skyleaf.scoring import objects
from skyleaf.scoring.compared import Compared
from skyleaf.sources.labels import read_dataset
from skyleaf.sources.sample import fetch
from skyleaf.workflows.trees import Trees, trees

_RASTER, _LABELS = "OSBS_029.tif", "OSBS_029.csv"


@dataclass(repr=False)
class Demo(Trees):
    """A survey of the sample plot, with how it compares with the plot's labels."""

    def headline(self) -> str:
        check = self.summary["against_labels"]
        return (
            f"{super().headline()} {check['matched']} of them match one of the {check['labelled']} "
            f"labelled trees (box F1 {check['f1']:.2f})."
        )

    def page(self) -> Page:
        return (
            super()
            .page()
            .heading("Credit")
            .text(
                "Plot OSBS_029 of the National Ecological Observatory Network, Florida, labelled by the "
                "Weecology lab, from the DeepForest package. The model did not train on it, but did on "
                "other plots of its site."
            )
        )


def demo(*, progress: bool = False) -> Demo:
    """Survey a real 40 m plot, which is downloaded on the first call and kept."""
    folder = fetch(_RASTER, _LABELS)
    result = trees(folder / _RASTER, progress=progress)
    sample = read_dataset(folder / _RASTER, labels=folder / _LABELS).samples[0]
    found = result.trees
    counts = objects.count([Compared.on(sample, found.geometry, found["label"], found["score"])])
    return Demo(result.summary | {"against_labels": counts.figures()}, result.surveyed)
