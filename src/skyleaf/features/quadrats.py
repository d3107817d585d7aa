"""Reference leaf area index: from leaves to quadrats, and from quadrats to the frames that show them."""

from pathlib import PurePosixPath

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from skyleaf.errors import SkyleafError
from skyleaf.sources.dates import day_numbers, iso_dates
from skyleaf.sources.names import PLOT_NAMES
from skyleaf.sources.tables import find_column, first_column, id_texts, join, listed, name_key, numbers

MAX_LAI = 20
PLANT_NAMES = ("plant", "plant_id", "plant_no")
_QUADRAT = ("quadrat", "quadrat_id", "quadrat_no", "quadrat_name", *PLOT_NAMES, "id", "name")
_LENGTHS_CM = {"cm": 1, "mm": 0.1, "m": 100}


def keyed(table: pd.DataFrame, source: object) -> pd.DataFrame:
    """The table with `quadrat` as text, `date` as ISO text if it has one, and `visit`: the two together."""
    if table.empty:
        raise SkyleafError(f"{source}: has no rows below its header; fill it in.")
    column = first_column(table, _QUADRAT) or find_column(table, "quadrat", source)
    table = table.assign(quadrat=id_texts(table[column]), visit=id_texts(table[column]))
    if (table["quadrat"] == "").any():
        raise SkyleafError(
            f"{source}: data row {np.argmax(table['quadrat'] == '') + 1} has no '{column}'; fill it in."
        )
    if dated := first_column(table, ["date"]):
        table = table.drop(columns=dated).assign(date=iso_dates(day_numbers(table, dated, source)))
        table["visit"] += " " + table["date"].fillna("")
    return table


def from_image_names(leaves: pd.DataFrame, quadrats: pd.DataFrame, source: object) -> pd.DataFrame:
    """Measured leaves with the keys in their photos' paths: [DATE/]QUADRAT/PLANT[/...].jpg."""
    known, rows = set(map(name_key, quadrats["quadrat"])), []
    for image in id_texts(leaves["image"]):
        parts = PurePosixPath(image).with_suffix("").parts if image else ()
        at = next((index for index, part in enumerate(parts[:-1]) if name_key(part) in known), None)
        if at is None:
            raise SkyleafError(
                f"{source}: {image} is in no quadrat's folder ({listed(sorted(known), 3)}); keep "
                "photos as QUADRAT/PLANT.jpg, or add 'quadrat' and 'plant' columns."
            )
        rows.append({"quadrat": parts[at], "plant": parts[at + 1], **({"date": parts[at - 1]} if at else {})})
    return leaves.assign(**pd.DataFrame(rows, leaves.index))


def from_leaves(leaves: pd.DataFrame, source: object) -> pd.DataFrame:
    """The quadrats of a table with a row a leaf: the columns that are alike throughout each."""
    visits = leaves.groupby("visit", sort=False)
    varying = [name for name in leaves if (visits[name].nunique() > 1).any()]
    if name := first_column(
        leaves[varying], ["plants_per_m2", "plant_count", "latitude", "longitude", "lai"]
    ):
        visit = visits[name].nunique().idxmax()
        raise SkyleafError(f"{source}: quadrat {visit} has several values of '{name}'; make them the same.")
    return leaves.drop(columns=varying).groupby("visit", sort=False, as_index=False).first()


def per_plant(leaves: pd.DataFrame, factor: float, source: object) -> pd.DataFrame:
    """A row a `visit`: `plants_measured`, and `plant_area_m2`, the mean of their summed leaves.

    A leaf without an area has length x width x `factor`, or x its own value in a `factor` column.
    """
    plant = first_column(leaves, PLANT_NAMES) or find_column(leaves, "plant", source)
    own_factor = _column(leaves, {"factor": 1}, source)
    length, width = (_sized(leaves, [name, f"leaf_{name}"], source) for name in ("length", "width"))
    area = _column(
        leaves,
        {f"{n}_{unit}2": cm**2 for n in ("area", "leaf_area") for unit, cm in _LENGTHS_CM.items()},
        source,
    )
    area = np.where(np.isnan(area), length * width * np.where(np.isnan(own_factor), factor, own_factor), area)
    plants = np.array([name_key(text) for text in id_texts(leaves[plant])])
    if (faulty := ~(area >= 0) | (plants == "")).any():
        raise SkyleafError(
            f"{source}: data row {faulty.argmax() + 1} needs a plant, and area_cm2 or both length_cm and "
            "width_cm (or _mm); fill them in, and put the unit in the columns' names."
        )
    visits = leaves["visit"].groupby(leaves["visit"].map(name_key)).transform("first")
    sums = pd.Series(area / 1e4).groupby([visits.to_numpy(), plants]).sum().groupby(level=0)
    return pd.DataFrame({"plants_measured": sums.size(), "plant_area_m2": sums.mean()}).reset_index(
        names="visit"
    )


def quadrat_lai(
    quadrats: pd.DataFrame, plants: pd.DataFrame | None, side_m: float, sources: tuple[object, object]
) -> tuple[pd.DataFrame, list[str]]:
    """The quadrats with `lai`: leaf area a plant x plants a m², or what their own `lai` column says."""
    if (repeated := quadrats["visit"].duplicated()).any():
        raise SkyleafError(
            f"{sources[0]}: has several rows for {listed(quadrats['visit'][repeated])}; keep one a date."
        )
    lai, notes = _column(quadrats, {"lai": 1}, sources[0]), []
    if plants is not None:
        found = join(quadrats, plants, ("visit", "visit"), sources)
        quadrats, notes = (
            found.table.assign(plants_per_m2=_density(quadrats, side_m, sources[0])),
            found.notes,
        )
        lai = np.where(found.matched, quadrats["plant_area_m2"] * quadrats["plants_per_m2"], lai)
    if np.isnan(lai).all():
        raise SkyleafError(
            f"{sources[0]}: has no 'lai' column and no leaves; give their sizes with --leaves."
        )
    if (wild := (lai < 0) | (lai > MAX_LAI)).any():
        raise SkyleafError(
            f"{sources[0]}: quadrat {quadrats['visit'].iloc[wild.argmax()]} comes to an LAI of "
            f"{lai[wild][0]:.3g}, outside 0 to {MAX_LAI}; check the units of its leaves and its plant count."
        )
    if np.isnan(lai).any():
        notes.append(f"No LAI for {listed(quadrats['visit'][np.isnan(lai)], 30)}.")
    return quadrats.assign(lai=lai), notes


def match(frames: gpd.GeoDataFrame, quadrats: gpd.GeoDataFrame, within_days: float) -> pd.DataFrame:
    """A row for each frame that shows the centre of a quadrat measured within `within_days` of it.

    `lai` is those quadrats' mean, `plot_id` that of the one nearest the middle, and `plot_group` is
    shared by all frames that are linked by a plot in common, so that they can be held out together.
    """
    at, of = quadrats.sindex.query(frames.geometry, predicate="contains")
    plot = first_column(quadrats, PLOT_NAMES) or "quadrat"
    pairs = quadrats.iloc[of][["quadrat", "lai"]].assign(frame=at, plot_id=id_texts(quadrats[plot].iloc[of]))
    pairs["plot_id"] = pairs["plot_id"].where(pairs["plot_id"] != "", pairs["quadrat"])
    pairs["gap"] = abs(_days(frames)[at] - _days(quadrats)[of]) if "date" in quadrats else 0
    middles = frames.geometry.to_numpy()
    pairs["distance"] = [
        middles[i].centroid.distance(quadrats.geometry.iloc[j]) for i, j in zip(at, of, strict=True)
    ]
    pairs = pairs[(pairs["gap"] <= within_days) & pairs["lai"].notna()].sort_values(["distance", "gap"])
    pairs = (
        pairs.sort_values("gap", kind="stable").drop_duplicates(["frame", "quadrat"]).sort_values("distance")
    )
    plots = pd.factorize(pairs["plot_id"])[0] + len(frames)
    links = coo_array((np.ones(len(pairs)), (pairs["frame"], plots)), shape=(len(frames) + len(pairs),) * 2)
    matched = pairs.groupby("frame").agg(
        lai=("lai", "mean"), plot_id=("plot_id", "first"), quadrats=("quadrat", " ".join)
    )
    matched["plot_group"] = pd.factorize(connected_components(links, directed=False)[1][matched.index])[0] + 1
    return frames[["capture_id", "capture"]].reset_index(drop=True).join(matched, how="inner")


def _days(table: pd.DataFrame) -> np.ndarray:
    return day_numbers(table, "date", "The frames")


def _column(table: pd.DataFrame, scales: dict[str, float], source: object) -> np.ndarray:
    """The first of the named columns, times its scale; NaN if there is none."""
    for name, scale in scales.items():
        if column := first_column(table, [name, name.replace("2", "²")]):
            return numbers(table, column, source) * scale
    return np.full(len(table), np.nan)


def _sized(table: pd.DataFrame, names: list[str], source: object) -> np.ndarray:
    """A length in cm, from a column whose name ends in its unit."""
    return _column(
        table, {f"{name}_{unit}": cm for name in names for unit, cm in _LENGTHS_CM.items()}, source
    )


def _density(quadrats: pd.DataFrame, side_m: float, source: object) -> np.ndarray:
    density = _column(quadrats, {"plants_per_m2": 1, "plants_m2": 1, "plants_per_ha": 1e-4}, source)
    counted = _column(quadrats, {"plant_count": 1}, source) / side_m**2
    with np.errstate(divide="ignore"):
        spaced = 1e4 / (
            _sized(quadrats, ["row_spacing"], source) * _sized(quadrats, ["plant_spacing"], source)
        )
    density = pd.Series(density).fillna(pd.Series(counted)).fillna(pd.Series(spaced)).to_numpy()
    if np.isnan(density).all():
        raise SkyleafError(
            f"{source}: gives no plant density; add plants_per_m2, or plant_count (in the whole quadrat), "
            "or row_spacing_cm and plant_spacing_cm."
        )
    return density
