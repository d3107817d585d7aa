"""Tables and layers as files."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from skyleaf.quiet import ignoring

if TYPE_CHECKING:
    import geopandas as gpd
    import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(table: "pd.DataFrame", path: Path, append: bool = False) -> None:
    """Write a table without its geometry. Text that a spreadsheet would run gets a leading apostrophe."""
    import pandas as pd

    table = pd.DataFrame(table.drop(columns="geometry", errors="ignore"))
    for column in table.select_dtypes(exclude=["number", "bool"]):
        table[column] = table[column].map(_inert)
    table.rename(columns=_inert).to_csv(
        path, index=False, mode="a" if append else "w", header=not append, lineterminator="\n"
    )


def write_layer(
    layer: "gpd.GeoDataFrame", path: Path, name: str, append: bool = False, geometry_type: str | None = None
) -> None:
    """Write a GeoPackage layer, in the version that every QGIS opens without a warning."""
    from pyogrio import errors, write_dataframe

    try:
        with ignoring("'crs' was not provided"):
            write_dataframe(
                layer, path, name, "GPKG", append=append, geometry_type=geometry_type, VERSION="1.3"
            )
    except (errors.DataSourceError, errors.DataLayerError) as error:
        raise OSError(f"{path}: could not be written ({error}); check the free space on its disk.") from error


def _inert(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
