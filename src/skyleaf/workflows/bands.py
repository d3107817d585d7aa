"""`skyleaf bands`: which three bands of a cube to keep."""

import math
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import reduce
from operator import add
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.features import band_trials
from skyleaf.features.moments import Moments, Scan, scan_cube
from skyleaf.features.selection import LEAST_JM, METHODS, MOST_R, Rule, Selector, varying
from skyleaf.features.triples import TINY_CLASS
from skyleaf.paths import PathLike
from skyleaf.progress import progress_bar
from skyleaf.report import band_figures, composites
from skyleaf.report.files import write_csv
from skyleaf.report.page import Page, number
from skyleaf.report.result import Result
from skyleaf.sources.identity import identify
from skyleaf.sources.labels import read_cube_labels
from skyleaf.sources.spectra import Sensor, Spectra
from skyleaf.sources.tables import listed

RANKED = 2_000
EXPORTS = ("best", "all", "none")
_TRIPLE = ["band_1", "band_2", "band_3"]
_MOST_COMPARED = 2e9  # Distances, over all folds: about a minute.
_MOST_MOMENTS = 2e7  # Covariance entries, over all classes and folds.


@dataclass(repr=False)
class BandSelection(Result):
    """`ranking` has a row a triple, best first; `bands` a row a band; `comparison` a row a method.

    Bands are counted from 1. `spectra` has each class's mean, and `correlation` each pair of bands.
    """

    command: ClassVar[str] = "bands"
    ranking: pd.DataFrame
    bands: pd.DataFrame
    correlation: pd.DataFrame
    spectra: pd.DataFrame
    comparison: pd.DataFrame | None
    _cube: Spectra

    def headline(self) -> str:
        nm = self.summary["wavelengths_nm"]
        where = f" ({listed(map(number, nm))} nm)" if all(nm) else ""
        return f"Bands {listed(self.summary['bands'])}{where}, by the {self.summary['method']} method."

    def write(self, folder: Path) -> None:
        write_csv(self.ranking, folder / "ranking.csv")
        write_csv(self.bands, folder / "bands.csv")
        if self.comparison is not None:
            write_csv(self.comparison, folder / "comparison.csv")
        triples = self._exported()
        if len(triples) * 3 * self._cube.grid.width * self._cube.grid.height > shutil.disk_usage(folder).free:
            raise SkyleafError(f"{len(triples):,} composites do not fit on their disk; give --export best.")
        for triple in triples:
            (folder / "composites").mkdir(exist_ok=True)
            composites.write(
                [(self._cube, number) for number in triple],
                folder / "composites" / "bands_{}_{}_{}.tif".format(*triple),
            )

    def page(self) -> Page:
        page = Page("Band selection", self.headline()).notes(self.summary["notes"])
        shown = self.ranking[_TRIPLE].head(5).to_numpy().tolist()
        page.gallery(
            (composites.picture(self._cube, each), f"RGB: bands {listed(each[::-1])}") for each in shown
        )
        if self.comparison is not None:
            page.heading("On held-out fields").text(
                "Each method chose its bands, and a Gaussian classifier was fitted, without the fields that "
                f"were then scored. Classes compared: {listed(self.summary['compared_classes'], 30)}."
            ).table(self.comparison)
        page.heading("Ranking").table(self.ranking, 20).heading("Bands")
        nm = self.bands.set_index("band")["wavelength_nm"]
        at = nm.rename("Wavelength (nm)") if nm.notna().all() else nm.index.to_series(name="Band")
        spectra = self.spectra.reindex(at.index).set_axis(pd.Index(at))
        band_figures.add_spectra(page, spectra, at[self.summary["bands"]], "Mean spectra.")
        band_figures.add_correlations(page, self.correlation, self.summary["bands"])
        return page

    def _exported(self) -> list[list[int]]:
        export = self.summary["settings"]["export"]
        wanted = (self.ranking["rank"] == 1) | (self.ranking["qualifies"] & (export == "all"))
        return self.ranking.loc[wanted & (export != "none"), _TRIPLE].to_numpy().tolist()


def bands(
    cube: PathLike,
    *,
    labels: PathLike | None = None,
    method: str | None = None,
    criterion: str = "fields",
    group_width: int | None = None,
    sensor: Sensor | None = None,
    compare: bool = True,
    export: str = "best",
    progress: bool = False,
) -> BandSelection:
    """Rank a cube's triples of bands: `exhaustive` (the default with `labels`), `oif`, `stepwise` or `abs`.

    The exhaustive search ranks by the `mean` or the `worst` JM distance between classes, or by the mean
    allowing for the differences between `fields` of a class. With labels and `compare`,
    every method is also scored on held-out fields. `export` is best, all (that qualify) or none.
    """
    if export not in EXPORTS:
        raise SkyleafError(f"--export {export}: choose from {listed(EXPORTS)}.")
    sensor = sensor or Sensor()
    spectra = Spectra(cube, sensor)
    fields, classes, names, notes = read_fields(cube, labels, sensor)
    rule = Rule(method or ("exhaustive" if len(names) > 1 else "oif"), criterion, group_width)
    rule.check(len(spectra.good), len(names), cube)
    apart = len(names) * band_trials.FOLDS * len(spectra.good) ** 2 < _MOST_MOMENTS
    keys = band_trials.fold_keys(classes, shapely.area(fields), band_trials.FOLDS if apart else 1)
    with progress_bar("Reading the cube", 1, progress) as update:
        scan = scan_cube(spectra, fields, keys, update)
    by_class = band_trials.class_moments(scan)
    known = {names[code]: reduce(add, parts) for code, parts in by_class.items()}
    rule.check(len(varying(scan.whole)), len(known), cube)

    selector = Selector(scan.whole, list(by_class.values()))
    table = _band_table(spectra, scan.whole, selector)
    good = table[~table["bad"]].reset_index(drop=True)
    ranking = _ranking(selector, selector.rank(rule, RANKED), good)
    used, best = good["band"][selector.usable], ranking.head(1).to_dict("records")[0]
    comparison = _comparison(scan, rule, good) if compare else None
    summary = {
        "bands": [best[name] for name in _TRIPLE],
        "wavelengths_nm": [best.get(f"wavelength_{n}_nm") for n in (1, 2, 3)],
        "method": rule.method,
        **{name: best.get(name) for name in ("oif", "max_r", "jm_worst", "jm_mean", "qualifies")},
        "group_width": (group_width or selector.group_width()) if rule.method == "stepwise" else None,
        "pixel_count": scan.whole.count,
        "class_pixels": {name: moments.count for name, moments in known.items()},
        "compared_classes": [names[code] for code in band_trials.testable(scan)],
        "comparison": None if comparison is None else comparison.to_dict("records"),
        "notes": [*notes, *_notes(table, ranking, rule, names, known)],
        "settings": {**asdict(rule), **sensor.settings(), "compare": compare, "export": export},
        "inputs": {"cube": identify(cube), "labels": labels and identify(labels), **sensor.inputs()},
    }
    correlation = pd.DataFrame(selector.information.correlation, used, used)
    means = pd.DataFrame({n: m.mean for n, m in (known or {"all": scan.whole}).items()}, good["band"])
    return BandSelection(summary, ranking, table, correlation, means, comparison, spectra)


def read_fields(
    cube: PathLike, labels: PathLike | None, sensor: Sensor
) -> tuple[np.ndarray, np.ndarray, tuple[str, ...], list[str]]:
    """The labelled fields, their classes as numbers, the classes' names, and notes."""
    if labels is None:
        return np.array([], object), np.array([], int), (), []
    dataset = read_cube_labels(cube, labels, sensor.gsd_m)
    fields = dataset.samples[0].labels
    classes = pd.Index(dataset.classes).get_indexer(fields["label"])
    return fields.geometry.to_numpy(), classes, dataset.classes, dataset.notes


def _band_table(cube: Spectra, whole: Moments, selector: Selector) -> pd.DataFrame:
    rows = [(band.number, band.wavelength_nm or math.nan, band.bad) for band in cube.bands]
    table = pd.DataFrame(rows, columns=["band", "wavelength_nm", "bad"])
    good, information = table.index[~table["bad"]], selector.information
    table["mean"] = pd.Series(whole.mean, good)
    table["sd"] = pd.Series(information.sd, good[selector.usable]).reindex(good, fill_value=0)
    table["abs"] = pd.Series(information.adaptive_index(), good[selector.usable])
    return table


def _ranking(selector: Selector, triples: np.ndarray, good: pd.DataFrame) -> pd.DataFrame:
    table = pd.DataFrame(good["band"].to_numpy()[triples], columns=_TRIPLE)
    table.insert(0, "rank", table.index + 1)
    if good["wavelength_nm"].notna().all():
        table[[f"wavelength_{n}_nm" for n in (1, 2, 3)]] = good["wavelength_nm"].to_numpy()[triples]
    return table.join(selector.describe(triples))


def _comparison(scan: Scan, rule: Rule, good: pd.DataFrame) -> pd.DataFrame | None:
    pairs = math.comb(len(band_trials.testable(scan)), 2)
    affordable = band_trials.FOLDS * pairs * math.comb(len(good), 3) < _MOST_COMPARED
    rules = [replace(rule, method=method) for method in METHODS if affordable or method in ("oif", "abs")]
    rows = [
        {
            "method": trial.rule.method,
            "accuracy": trial.accuracy,
            "mean_recall": trial.mean_recall,
            "bands_by_fold": "; ".join(listed(good["band"][triple]) for triple in trial.triples.values()),
        }
        for trial in (band_trials.compare(scan, rules) if pairs else [])
    ]
    return pd.DataFrame(rows) if rows else None


def _notes(
    table: pd.DataFrame, ranking: pd.DataFrame, rule: Rule, names: tuple[str, ...], known: dict[str, Moments]
) -> Iterator[str]:
    for kind, left_out in (("bad or empty", table["bad"]), ("constant", table["sd"] == 0)):
        if left_out.any():
            yield f"{left_out.sum()} {kind} band(s) were left out: {listed(table['band'][left_out], 40)}."
    if empty := [name for name in names if name not in known]:
        yield f"These classes hold no valid pixel, and were left out: {listed(empty)}."
    if tiny := [name for name, moments in known.items() if moments.count < TINY_CLASS]:
        yield f"These classes have under {TINY_CLASS} pixels, and use the pooled covariance: {listed(tiny)}."
    limits = f"JM over {LEAST_JM} and " * (len(known) > 1) + f"correlations under {MOST_R}"
    if rule.method == "stepwise" and len(known) < 2:
        yield "Without labels of two classes, the stepwise method applies only its limit on correlations."
    if rule.method == "stepwise" and not ranking["qualifies"].any():
        yield f"No triple meets the published limits ({limits}); the nearest are ranked."
    elif not ranking["qualifies"].any():
        yield f"No triple among the {len(ranking):,} best meets the stepwise method's limits ({limits})."
