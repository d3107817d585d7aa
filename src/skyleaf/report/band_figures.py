"""Figures of a cube's bands."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from skyleaf.report.page import Page, literal, new_figure


def add_correlations(page: Page, correlation: pd.DataFrame, chosen: Sequence[int]) -> None:
    """`correlation` is indexed both ways by band number."""
    numbers = range(1, correlation.index.max() + 1)
    figure = new_figure(6, 5)
    axes = figure.subplots()
    edge = (0.5, len(numbers) + 0.5)
    matrix = correlation.reindex(index=numbers, columns=numbers)
    image = axes.imshow(
        matrix, "RdBu_r", vmin=-1, vmax=1, extent=(*edge, *edge[::-1]), interpolation="nearest"
    )
    axes.scatter(*np.meshgrid(chosen, chosen), s=30, facecolors="none", edgecolors="black")
    axes.set(xlabel="Band", ylabel="Band", facecolor="0.8")
    figure.colorbar(image, label="r")
    page.figure(figure, "Correlations between bands. Rings mark the chosen bands; grey bands were left out.")


def add_spectra(page: Page, spectra: pd.DataFrame, chosen: Sequence[float], caption: str) -> None:
    """A curve for each column of `spectra`, against its named index; `chosen` are places on that."""
    figure = new_figure(9, 4)
    axes = figure.subplots()
    for place, (name, values) in enumerate(spectra.sort_index().items()):
        axes.plot(values, label=literal(name), lw=1.2, ls="-" if place < 10 else "--")
    for at in chosen:
        axes.axvline(at, color="0.3", lw=0.8)
    axes.set(xlabel=spectra.index.name, ylabel="Mean value")
    figure.legend(loc="outside right", fontsize=8)
    page.figure(figure, f"{caption} Upright lines mark the chosen bands.")
