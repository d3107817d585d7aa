"""One image's finds beside its labels."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from skyleaf.scoring.matching import BOX, UNMATCHED, Pairs, Rule, assign, candidates, centres

if TYPE_CHECKING:
    from skyleaf.sources.dataset import Sample


@dataclass(frozen=True, eq=False)
class Compared:
    """One image's labels and finds: arrays of valid geometries in ground metres, and of class names."""

    name: str
    truth: np.ndarray
    truth_labels: np.ndarray
    truth_is_box: np.ndarray
    found: np.ndarray
    found_labels: np.ndarray
    scores: np.ndarray
    _pairs: dict[Rule, Pairs] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        kinds = {"truth_is_box": bool, "scores": float}
        for name in ("truth", "truth_labels", "truth_is_box", "found", "found_labels", "scores"):
            object.__setattr__(self, name, np.asarray(getattr(self, name), kinds.get(name, object)))

    @classmethod
    def on(cls, sample: "Sample", found: Any, labels: Any, scores: Any) -> "Compared":
        """From finds in a sample's map coordinates, keeping only what is on its labelled ground.

        A find across the ground's edge is kept where its label is, so the edge makes no false errors.
        """
        truth, found = sample.labels.geometry.to_numpy(), np.asarray(found, object)
        metres = sample.raster.grid.ground.to_metres
        shapely.prepare(sample.area)
        counted, kept = (shapely.intersects(sample.area, centres(shapes)) for shapes in (truth, found))
        matches = assign(candidates(found, truth, BOX), np.asarray(scores, float))
        kept[matches != UNMATCHED] = counted[matches[matches != UNMATCHED]]
        return cls(
            sample.raster.name,
            truth=metres(truth[counted]),
            truth_labels=sample.labels.label.to_numpy()[counted],
            truth_is_box=sample.labels.is_box.to_numpy()[counted],
            found=metres(found[kept]),
            found_labels=np.asarray(labels)[kept],
            scores=np.asarray(scores)[kept],
        )

    @property
    def has_outlines(self) -> bool:
        """Whether most of its labels are outlines."""
        return 2 * self.truth_is_box.sum() < len(self.truth)

    def matches(self, rule: Rule = BOX, threshold: float = 0.0) -> np.ndarray:
        """For each find, its label's index; UNMATCHED if it has none, or scores under `threshold`."""
        shape_rule = replace(rule, by_class=False)
        if shape_rule not in self._pairs:
            self._pairs[shape_rule] = candidates(self.found, self.truth, rule, self.truth_is_box)
        pairs = self._pairs[shape_rule]
        if rule.by_class:
            pairs = pairs.where(self.found_labels[pairs.found] == self.truth_labels[pairs.truth])
        return assign(pairs.where(self.scores[pairs.found] >= threshold), self.scores)


def classes(images: Iterable[Compared]) -> list[str]:
    """The classes that have labels."""
    return sorted({label for image in images for label in image.truth_labels})


def of_class(labels: np.ndarray, label: str | None) -> np.ndarray:
    return np.ones(len(labels), bool) if label is None else labels == label
