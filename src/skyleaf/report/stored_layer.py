"""A polygon layer of one of Skyleaf's GeoPackages, of which only the boxes are held in memory."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from skyleaf.errors import SkyleafError

_BOX_IN_HEADER = "substr({}, 9, 32)"  # GeoPackage 1.3, section 2.1.3: min x, max x, min y, max y.
_TYPES = {"i": "f8", "u": "f8", "f": "f8", "b": "?"}


class StoredLayer:
    """Features are addressed by row, counted from 0. `bounds` is (rows, 4): left, bottom, right, top.

    Whole columns are read through SQLite, several times as fast as feature by feature through GDAL. The
    file is never held open, so a rerun can replace it.
    """

    def __init__(self, path: Path, name: str, needed: Sequence[str] = ()) -> None:
        """The columns that are `needed` anyway are read in the same pass as the boxes."""
        self.path, self.name = path, name
        with self._reading():
            self.empty = pyogrio.read_dataframe(path, name, where="0")
            info = pyogrio.read_info(path, name)
        self.crs, self.columns = self.empty.crs, list(self.empty.columns.drop("geometry"))
        self._fid, self._geometry = _quoted(info["fid_column"]), _quoted(info["geometry_name"])
        needed = [name for name in needed if name in self.columns]
        wanted = {self._fid: "i8", _BOX_IN_HEADER.format(self._geometry): "V32"} | self._types(needed)
        self._fids, boxes, *values = self._select(wanted)
        self._columns = dict(zip(needed, values, strict=True))
        self.bounds = boxes.view("<f8").reshape(-1, 4)[:, [0, 2, 1, 3]]
        self._by_left = np.argsort(self.bounds[:, 0])
        self._sorted = np.ascontiguousarray(self.bounds[self._by_left].T)
        self._widest = (self.bounds[:, 2] - self.bounds[:, 0]).max(initial=0)
        self._categories: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def __len__(self) -> int:
        return len(self._fids)

    def column(self, name: str) -> np.ndarray:
        """Floats with NaN where there is no value, booleans, or else objects."""
        if name not in self._columns:
            self._columns[name] = self._select(self._types([name]))[0]
        return self._columns[name]

    def categories(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Each row's index into the column's distinct values, and those."""
        if name not in self._categories:
            self._categories[name] = pd.factorize(self.column(name), use_na_sentinel=False)
        return self._categories[name]

    def meeting(self, bounds: Sequence[float] | np.ndarray) -> np.ndarray:
        """The rows whose boxes meet a box."""
        left, bottom, right, top = bounds
        start = self._sorted[0].searchsorted(left - self._widest)
        stop = self._sorted[0].searchsorted(right, "right")
        _, bottoms, rights, tops = self._sorted[:, start:stop]
        return self._by_left[start:stop][(bottoms <= top) & (tops >= bottom) & (rights >= left)]

    def outlines(self, rows: np.ndarray) -> np.ndarray:
        if not len(rows):
            return np.empty(0, object)
        with self._reading():
            return shapely.from_wkb(
                pyogrio.raw.read(self.path, self.name, fids=self._fids[rows], columns=[])[2]
            )

    def features(self, rows: np.ndarray | None = None) -> gpd.GeoDataFrame:
        """Some rows or all, with every column, indexed by row."""
        if rows is not None and not len(rows):
            return self.empty
        with self._reading():
            if rows is None:
                table = pyogrio.read_dataframe(self.path, self.name, fid_as_index=True)
                return table.loc[self._fids].reset_index(drop=True)
            return pyogrio.read_dataframe(self.path, self.name, fids=self._fids[rows]).set_axis(
                pd.Index(rows)
            )

    def _types(self, columns: Sequence[str]) -> dict[str, str]:
        return {_quoted(name): _TYPES.get(self.empty[name].dtype.kind, "O") for name in columns}

    def _select(self, types: dict[str, str]) -> list[np.ndarray]:
        """Rows without an outline, which editing in a GIS can leave, are passed over."""
        query = (
            f"SELECT {', '.join(types)} FROM {_quoted(self.name)} WHERE length({self._geometry}) > 49 "
            f"ORDER BY {self._fid}"
        )
        uri = f"{self.path.resolve().as_uri()}?mode=ro"
        with self._reading(), closing(sqlite3.connect(uri, uri=True)) as database:
            rows = np.fromiter(database.execute(query), list(types.items()))
        return [rows[expression].copy() for expression in types]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, DataLayerError, DataSourceError) as error:
            raise SkyleafError(
                f"{self.path}: its layer '{self.name}' is missing or damaged; "
                "run the command that wrote it again."
            ) from error


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
