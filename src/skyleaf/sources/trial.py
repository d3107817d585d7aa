"""A trial's plots with the columns of its table."""

from collections.abc import Sequence

import geopandas as gpd
import pandas as pd

from skyleaf.errors import SkyleafError
from skyleaf.paths import PathLike
from skyleaf.sources import tables
from skyleaf.sources.names import PLOT_NAMES

MAX_BLOCKS = 1_000
_IDS = (*PLOT_NAMES, "小区", "编号", "id")


def with_table(
    plots: gpd.GeoDataFrame, path: PathLike | None, id_column: str | None = None
) -> tuple[gpd.GeoDataFrame, list[str]]:
    """The plots with a table's columns, which replace any of the same name, and notes on unmatched rows.

    The table's `id_column` is matched with the plots' column of that name, else with `plot_id`.
    """
    if path is None:
        return plots, []
    table = tables.read_table(path)
    theirs = tables.find_column(table, id_column, path) if id_column else tables.first_column(table, _IDS)
    if theirs is None:
        raise SkyleafError(f"{path}: has no plot column among {tables.listed(table)}; name it with --id.")
    ours = tables.first_column(plots, [theirs]) or "plot_id"
    kept = {"plot_id", "geometry", ours}
    renamed = {name: f"{name}_in_table" for name in table if name != theirs and name.lower() in kept}
    table, notes = table.rename(columns=renamed), table.attrs["notes"]
    replaced = set(map(tables.name_key, table))
    plots = plots[[name for name in plots if name in kept or tables.name_key(name) not in replaced]]
    joined = tables.join(plots, table, (ours, theirs), ("the plots", path))
    return gpd.GeoDataFrame(joined.table, crs=plots.crs), notes + joined.notes


def design(layer: pd.DataFrame, line: str | None, block: str | None, source: PathLike) -> list[pd.Series]:
    """Each plot's line and block, as far as their columns are given."""
    if block and not line:
        raise SkyleafError("--block needs --line too: the column that names each plot's line.")
    found = [levels(layer, column, source) for column in (line, block) if column]
    if block and (count := found[1].nunique()) > MAX_BLOCKS:
        raise SkyleafError(f"{source}: '{block}' has {count:,} blocks; the limit is {MAX_BLOCKS:,}.")
    return found


def levels(plots: pd.DataFrame, columns: str | Sequence[str], source: object) -> pd.Series:
    """Each plot's line or block, from one or several columns, as first spelled; missing if a cell is empty.

    Names that differ only in letter case or spaces are one.
    """
    if isinstance(columns, str):
        columns = [columns] if columns in plots else columns.split(",")
    names = [tables.find_column(plots, name.strip(), source) for name in columns]
    rows = zip(*(tables.id_texts(plots[name]) for name in names), strict=True)
    spelled: dict[str, str] = {}
    texts = ("/".join(row) if all(row) else "" for row in rows)
    found = [spelled.setdefault(tables.name_key(text), text) or None for text in texts]
    return pd.Series(found, plots.index, object, "/".join(names))
