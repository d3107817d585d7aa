"""Held-out accuracy and interval coverage of `skyleaf fit` on three real tables."""

import numpy as np
import pandas as pd

import skyleaf
from benchmarks import field_sets
from benchmarks.common import print_table


def row(name: str, table: pd.DataFrame, target: str, **options: object) -> dict[str, object]:
    board = skyleaf.fit(table, target, **options).leaderboard.set_index("model")
    best = board["r2"].drop("picked").idxmax()
    return {
        "table": name,
        "R²": board["r2"]["picked"],
        "in the 90% interval": board["coverage"]["picked"],
        "best single model, in hindsight": f"{best} {board['r2'][best]:.3f}",
        "lightgbm": board["r2"]["lightgbm"],
    }


def shuffled(table: pd.DataFrame, target: str) -> pd.DataFrame:
    return table.assign(**{target: np.random.default_rng(0).permutation(table[target])})


def main() -> None:
    tiles, wheat, vineyard = field_sets.reforestree_tiles(), field_sets.wheat(), field_sets.vineyard()
    cases = [
        ("ReforesTree banana, by site", tiles, "agb_kg"),
        ("CIMMYT wheat, its own folds", wheat, "E1"),
        ("Vineyard LAI, contiguous folds", vineyard, "Avg_LAI"),
    ]
    cases += [(f"{name}; target shuffled", shuffled(table, target), target) for name, table, target in cases]
    print_table(row(*case) for case in cases)


if __name__ == "__main__":
    main()
