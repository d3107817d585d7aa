"""The real tables that the regression and biomass benchmarks use."""

import numpy as np
import pandas as pd

from benchmarks.common import data_folder
from skyleaf.sources.tables import read_table

_TO_SI = {"m": 1, "cm": 1e-2, "mm": 1e-3, "m2": 1, "cm2": 1e-4, "kg": 1, "g": 1e-3, "mg": 1e-6, "Mg": 1e3}


def reforestree_tiles() -> pd.DataFrame:
    """Banana box area (2 cm pixels) and matched biomass, summed over each 4000 px tile."""
    boxes = read_table(data_folder() / "tables/reforestree/final_dataset.csv").query("group == 'banana'")
    area_m2 = (boxes["xmax"] - boxes["xmin"]) * (boxes["ymax"] - boxes["ymin"]) * 0.02**2
    tiles = boxes.assign(crown_area_m2=area_m2, agb_kg=boxes["AGB"]).groupby(["site", "img_path"])
    return tiles[["crown_area_m2", "agb_kg"]].sum().reset_index().drop(columns="img_path")


def wheat() -> pd.DataFrame:
    return read_table(data_folder() / "spectra/cimmyt-wheat/yield_and_spectra_E1.csv")


def vineyard() -> pd.DataFrame:
    return read_table(data_folder() / "tables/vineyard-lai/Demo_LAI_AggieAir.xlsx")


def harvested_trees() -> pd.DataFrame:
    """BAAD's weighed trees from 2 m tall and 1 m² of crown, without a eucalyptus fertiliser trial."""
    studies = []
    for folder in sorted((data_folder() / "tables/baad/data").iterdir()):
        raw = pd.read_csv(folder / "data.csv", encoding="latin-1")
        table = pd.DataFrame(np.nan, raw.index, ["h.t", "a.cp", "d.cr", "m.so", "m.st", "m.lf"])
        for match in pd.read_csv(folder / "dataMatchColumns.csv", encoding="latin-1").itertuples():
            if match.var_out in table and match.var_in in raw and match.unit_in in _TO_SI:
                table[match.var_out] = (
                    pd.to_numeric(raw[match.var_in], errors="coerce") * _TO_SI[match.unit_in]
                )
        trees = {
            "study": folder.name,
            "height_m": table["h.t"],
            "area_m2": table["a.cp"].fillna(np.pi * table["d.cr"] ** 2 / 4),
            "agb_kg": table["m.so"].fillna(table["m.st"] + table["m.lf"]),
        }
        studies.append(pd.DataFrame(trees))
    return pd.concat(studies).query("height_m >= 2 and area_m2 >= 1 and agb_kg > 0 and study != 'Epron2011'")
