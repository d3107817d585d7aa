"""`skyleaf predict`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from skyleaf.paths import PathLike
from skyleaf.regression.model import ARRAYS, Model
from skyleaf.report.files import write_csv
from skyleaf.report.page import Page
from skyleaf.report.result import Result
from skyleaf.sources.identity import identify
from skyleaf.sources.tables import find_column, listed, load_table


@dataclass(repr=False)
class Predicted(Result):
    """The table, with the model's columns added."""

    command = "predict"
    table: pd.DataFrame

    def headline(self) -> str:
        done = f"Predicted {self.summary['target']} for {self.summary['rows_predicted']:,} rows."
        return " ".join([done, *self.summary["notes"]])

    def write(self, folder: Path) -> None:
        write_csv(self.table, folder / "predictions.csv")

    def page(self) -> Page:
        model = self.summary["model"]
        page = Page(
            f"Predicted {self.summary['target']}", f"By {model['name']}, fitted on {model['rows']:,} rows."
        )
        page.notes(self.summary["notes"]).text(f"Its scores, holding out {model['held_out']}:").totals(
            model["scores"]
        )
        values = self.table["predicted"].dropna()
        if len(values) and "lower" in self.summary["columns"]:
            page.histogram(*np.histogram(values, 20), "Rows by predicted value.")
        shown = dict.fromkeys([*self.table.columns[:4], *self.summary["columns"]])
        return page.table(self.table[list(shown)])


def predict(model: PathLike | Model, table: PathLike | pd.DataFrame) -> Predicted:
    """Add `predicted`, `lower` and `upper` (or each class's probability) and range flags to a table."""
    loaded = model if isinstance(model, Model) else Model.load(model)
    rows, source, identity = load_table(table)
    added, card = loaded.predict(rows, source), loaded.card
    gaps = rows[[find_column(rows, name, source) for name in loaded.feature_names]].isna().any(axis=1)
    cautions = {
        "lie outside the training range, where the scores may not hold": added["outside_range"],
        "have gaps, filled with the training mean": gaps & added["predicted"].notna(),
        "have no known feature, and no prediction": added["predicted"].isna(),
    }
    notes = [
        f"{flags.sum():,} rows {text}: data rows {listed(np.flatnonzero(flags) + 1)}."
        for text, flags in cautions.items()
        if flags.any()
    ]
    summary = {
        "target": card.target,
        "rows_predicted": int(added["predicted"].count()),
        "rows_outside_range": int(added["outside_range"].sum()),
        "columns": list(added),
        "notes": [*rows.attrs.get("notes", []), *notes],
        "model": {"name": loaded.name, "rows": card.rows, "held_out": card.validation, "scores": card.scores},
        "settings": {},
        "inputs": {
            "table": identity,
            "model": None if isinstance(model, Model) else identify(Path(model, ARRAYS)),
        },
    }
    return Predicted(
        summary, rows.rename(columns={name: _free_name(name, rows) for name in added}).join(added)
    )


def _free_name(name: str, table: pd.DataFrame) -> str:
    """A name under which a column of the user's own is kept."""
    while name in table:
        name += "_in_file"
    return name
