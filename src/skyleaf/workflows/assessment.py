"""A model's scores on labelled ground, as training and `evaluate` both need them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

from skyleaf.inference.model import Model
from skyleaf.report.page import Page
from skyleaf.sources.dataset import Sample

if TYPE_CHECKING:
    import pandas as pd


class Assessment(Protocol):
    """Scores at a `threshold`. `merit` is the one figure by which models are compared, from 0 to 1."""

    @property
    def threshold(self) -> float: ...

    @property
    def merit(self) -> float: ...

    @property
    def summary(self) -> dict[str, Any]: ...

    @property
    def per_image(self) -> "pd.DataFrame": ...

    def headline(self) -> str: ...

    def add_to(self, page: Page) -> None: ...


Assess = Callable[[Model, list[Sample], float | None], Assessment]
"""Scores a model on samples at a threshold; given None, it finds the best one."""
