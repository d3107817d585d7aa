"""Detection scored on square chips of ground, the only unit in which true negatives exist."""

from collections.abc import Sequence

import numpy as np
import shapely

from skyleaf.scoring.compared import Compared
from skyleaf.scoring.matching import CENTRE, UNMATCHED, centres
from skyleaf.scoring.pixels import Confusion

CHIP_M = 10.24  # The pine wilt paper's 128 pixels of 8 cm.


def chip_confusion(
    images: Sequence[Compared], areas_m2: Sequence[float], threshold: float, chip_m: float = CHIP_M
) -> Confusion:
    """A chip is positive if it holds a tree's centre; a find that matches a label counts where that lies."""
    totals = np.zeros(4, int)
    for image, area_m2 in zip(images, areas_m2, strict=True):
        matches, kept = image.matches(CENTRE, threshold), image.scores >= threshold
        unmatched = image.found[kept & (matches == UNMATCHED)]
        placed = np.concatenate([image.truth[matches[matches != UNMATCHED]], unmatched])
        labelled, found = _chips(image.truth, chip_m), _chips(placed, chip_m)
        empty = max(0, round(area_m2 / chip_m**2) - len(labelled | found))
        totals += len(labelled & found), len(found - labelled), len(labelled - found), empty
    return Confusion.of_two(*totals.tolist())


def _chips(shapes: np.ndarray, chip_m: float) -> set[tuple[float, ...]]:
    return set(map(tuple, (shapely.get_coordinates(centres(shapes)) // chip_m).tolist()))
