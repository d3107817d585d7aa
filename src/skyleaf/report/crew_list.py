"""An earlier health result, with what the crew has written in it since.

People edit `trees.gpkg` in QGIS, or `trees.csv` in a spreadsheet. The summary keeps their columns as
Skyleaf wrote them, so an edit to either file can be told from the copy that was left alone.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd

from skyleaf.errors import SkyleafError
from skyleaf.paths import PathLike
from skyleaf.report.edits import REJECTED, Review
from skyleaf.report.folder import read_summary
from skyleaf.report.saved_survey import SavedSurvey
from skyleaf.sources import tables, vectors

STATUS, GONE = "status", "gone"
_MEASURED = ("label", "score", "area_m2", "diameter_m", "at_edge", "x", "y", "longitude", "latitude")
_OWN = ("tree_id", *_MEASURED, "change", "plot_id", "geometry", "fid")


def crew_columns(trees: pd.DataFrame) -> list[str]:
    """`status`, and every column that a user added."""
    return [name for name in trees.columns if name not in _OWN]


def written(*layers: pd.DataFrame) -> dict[str, dict[str, str]]:
    """The crew's filled cells, by column and tree, for the summary."""
    trees = pd.concat(layers)
    ids = tables.id_texts(trees["tree_id"])
    return {
        name: {tree: text for tree, text in zip(ids, tables.id_texts(trees[name]), strict=True) if text}
        for name in crew_columns(trees)
    }


@dataclass(frozen=True)
class CrewList:
    """The `trees` of a result, gone ones too, with the crew's columns as text. No id is over `last_id`."""

    folder: Path
    trees: gpd.GeoDataFrame
    last_id: int
    summary: dict[str, Any]

    @classmethod
    def read(cls, folder: PathLike, reviewed: bool = False) -> "CrewList":
        """If `reviewed`, with the trees drawn on the review page, and a status for those rejected there."""
        folder, summary = Path(folder), read_summary(folder)
        if summary.get("command") != "health":
            raise SkyleafError(f"{folder}: is not a result of 'skyleaf health'; give the folder of one.")
        names = ["trees", *{GONE} & set(vectors.layer_names(folder / "trees.gpkg"))]
        layers = [_layer(folder, name, summary.get("crew", {})) for name in names]
        trees = pd.concat(layers, ignore_index=True)
        trees = _with_review(trees, folder) if reviewed else trees
        trees = trees[~(trees.geometry.isna() | trees.is_empty)].reset_index(drop=True)
        trees = trees.fillna(dict.fromkeys(crew_columns(trees), ""))
        ids = pd.to_numeric(trees["tree_id"], errors="coerce")
        drawn = ids.isna() | ids.duplicated()  # Trees that were added, or copied, in a GIS.
        last_id = int(max([summary.get("last_id", 0), *ids.dropna()]))
        trees["tree_id"] = ids.mask(drawn, last_id + drawn.cumsum()).astype(int)
        return cls(folder, trees, last_id + int(drawn.sum()), summary)

    @property
    def marked(self) -> pd.Series:
        """Which trees the crew has written anything about."""
        return (self.trees[crew_columns(self.trees)] != "").any(axis=1)


def _with_review(trees: gpd.GeoDataFrame, folder: Path) -> gpd.GeoDataFrame:
    changed = Review(SavedSurvey(folder)).changed
    rejected = trees["tree_id"].isin(changed.loc[changed["review"] == REJECTED, "tree_id"])
    trees[STATUS] = trees[STATUS].mask(rejected & (trees[STATUS] == ""), REJECTED)
    drawn = changed[changed["score"].isna() & (changed["review"] != REJECTED)]
    return pd.concat([trees, drawn.filter(_OWN)], ignore_index=True) if len(drawn) else trees


def _layer(folder: Path, name: str, base: dict[str, dict[str, str]]) -> gpd.GeoDataFrame:
    path, sheet_path = folder / "trees.gpkg", folder / f"{name}.csv"
    layer = _named(vectors.read_features(f"{path}|layername={name}"), path)
    ids, sheet = tables.id_texts(layer["tree_id"]), pd.DataFrame(index=[])
    if sheet_path.exists() and len(layer):
        sheet = _named(tables.read_table(sheet_path), sheet_path)
        sheet.index = pd.Index(tables.id_texts(sheet["tree_id"]))
        if len(twice := sheet.index[sheet.index.duplicated() & (sheet.index != "")]):
            raise SkyleafError(f"{sheet_path}: lists tree {twice[0]} twice; keep one row for each tree.")
    for column in dict.fromkeys([STATUS, *crew_columns(layer), *crew_columns(sheet)]):
        versions = [
            dict(zip(keys, tables.id_texts(table[column]), strict=True)) if column in table else {}
            for keys, table in ((ids, layer), (sheet.index, sheet))
        ]
        drawn = tables.id_texts(layer[column]) if column in layer else [""] * len(ids)
        layer[column] = [
            _settled(tree, base.get(column, {}).get(tree, ""), versions, f"{folder}: the {column}")
            if tree
            else own
            for tree, own in zip(ids, drawn, strict=True)
        ]
    return layer


def _settled(tree: str, base: str, versions: list[dict[str, str]], subject: str) -> str:
    edits = {
        _meaning(text): text
        for version in versions
        if _meaning(text := version.get(tree, base)) != _meaning(base)
    }
    if len(edits) > 1:
        in_layer, in_sheet = edits.values()
        raise SkyleafError(
            f"{subject} of tree {tree} is '{in_layer}' in the GeoPackage and '{in_sheet}' in the CSV file; "
            "make them agree."
        )
    return next(iter(edits.values()), base)


def _meaning(text: str) -> str:
    """The text as it survives a spreadsheet, which turns 1.50 into 1.5."""
    try:
        return repr(float(text))
    except ValueError:
        return " ".join(text.casefold().split())


def _named(table: Any, source: Path) -> Any:
    """With Skyleaf's columns in their own spelling, whatever a spreadsheet made of them."""
    own = {tables.name_key(name): name for name in (*_OWN, STATUS)}
    table = table.rename(columns=lambda name: own.get(tables.name_key(name), name))
    tables.find_column(table, "tree_id", source)
    return table
