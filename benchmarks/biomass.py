"""The banana paper's models on ReforesTree, Jucker's error on harvested trees, and totals in simulation."""

import numpy as np
from scipy import stats

import skyleaf
from benchmarks import field_sets
from benchmarks.common import print_table
from skyleaf.features.stands import diameter_m
from skyleaf.regression import calibration
from skyleaf.regression.allometry import EQUATIONS
from skyleaf.regression.candidates import PAPER
from skyleaf.regression.fitting import fit_model
from skyleaf.regression.folds import Folds
from tests.forest import site_plots


def papers_models() -> None:
    tiles = field_sets.reforestree_tiles()
    fits = {
        "random 7:3": skyleaf.fit(tiles, "agb_kg", models="paper", split="random"),
        "by site": skyleaf.fit(tiles, "agb_kg", models="paper", plot_area_m2=80**2),
    }
    boards = {split: fit.leaderboard.set_index("model") for split, fit in fits.items()}
    scores = ("train_r2", "r2", "rmse", "mae")
    print_table(
        {"model": name} | {f"{split}: {s}": board[s][name] for split, board in boards.items() for s in scores}
        for name in (*PAPER, "picked")
    )
    print(f"\nShared error of a site: {fits['by site'].summary['biomass']['elsewhere']['shared']:.2f}")


def juckers_error() -> None:
    trees = field_sets.harvested_trees()
    sizes = {"height": trees["height_m"], "crown_diameter": diameter_m(trees["area_m2"])}
    trees["jucker_kg"] = EQUATIONS["angiosperm"].agb_kg(**sizes)
    sums = trees.groupby("study")[["agb_kg", "jucker_kg"]].sum()
    of_trees, of_studies = (np.log(each["agb_kg"] / each["jucker_kg"]) for each in (trees, sums))
    shared = stats.t.ppf(0.95, len(sums)) * np.sqrt((of_studies**2).mean())
    print_table([{"trees": len(trees), "studies": len(sums), "log SD": of_trees.std(), "shared": shared}])


def coverage_of_totals(sites: int, site_sd: float, repeats: int = 80) -> dict[str, object]:
    """Calibrate on 12 plots a site, then total 40 new sites of 500 cells (20 ha) each."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(repeats):
        plots, new = site_plots(rng, sites, 12, site_sd), site_plots(rng, 40, 500, site_sd)
        fit = fit_model(plots[["crown_area_m2"]], plots["agb_kg"], Folds.by_group(plots["site"]), ["linear"])
        about = calibration.describe(fit, plots, None, None, {})
        sums = new.assign(predicted=fit.model.predict(new)["predicted"]).groupby("site").sum()
        bounds = calibration.Calibration(**about["biomass"]).elsewhere.interval(sums["predicted"].to_numpy())
        covered.append(sums["agb_kg"].between(*bounds).mean())
    return {"calibration sites": sites, "SD between sites": site_sd, "totals covered": np.mean(covered)}


def main() -> None:
    papers_models()
    juckers_error()
    print_table(coverage_of_totals(*case) for case in ((3, 0.25), (6, 0.1), (6, 0.25), (15, 0.25)))


if __name__ == "__main__":
    main()
