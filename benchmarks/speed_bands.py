"""Ranking all triples of Indian Pines' 200 bands, against a loop over Spectral Python's `bdist`."""

import itertools
import math
from types import SimpleNamespace

import numpy as np
import spectral

from benchmarks.common import data_folder, print_table, seconds
from skyleaf.features.moments import Moments
from skyleaf.features.selection import Rule, Selector

CLASSES = (2, 11, 14)
PEER_TRIPLES = 3_000


def peer_jm(classes: list[Moments], triple: np.ndarray) -> float:
    """The mean JM distance, from class statistics that were computed beforehand."""
    parts = [each.only(triple) for each in classes]
    trained = [SimpleNamespace(stats=spectral.GaussianStats(p.mean, p.covariance, p.count)) for p in parts]
    return float(
        np.mean([2 - 2 * math.exp(-spectral.bdist(*two)) for two in itertools.combinations(trained, 2)])
    )


def main() -> None:
    folder = data_folder() / "spectra/indian-pines"
    cube, truth = np.load(folder / "Indian_pines_corrected.npy"), np.load(folder / "Indian_pines_gt.npy")
    classes = [Moments.of(cube[truth == each].T) for each in CLASSES]
    selector, count = (
        Selector(Moments.of(np.moveaxis(cube, -1, 0)), [[c] for c in classes]),
        math.comb(200, 3),
    )
    oif = seconds(lambda: selector.rank(Rule("oif"), count), 3)
    jm = seconds(lambda: selector.rank(Rule(), count), 2)
    sample, theirs = selector.rank(Rule(), count)[:: count // PEER_TRIPLES], []
    peer = seconds(lambda: theirs.extend(peer_jm(classes, each) for each in sample)) * count / len(sample)
    print_table(
        [
            {"Ranking": f"OIF, all {count:,} triples", "Seconds": oif, "Times bdist": None},
            {"Ranking": "JM of three classes", "Seconds": jm, "Times bdist": peer / jm},
            {
                "Ranking": f"bdist loop, scaled from {len(sample):,} triples",
                "Seconds": peer,
                "Times bdist": 1,
            },
        ]
    )
    print(f"\nLargest difference in JM: {np.abs(selector.describe(sample)['jm_mean'] - theirs).max():.1e}.")


if __name__ == "__main__":
    main()
