"""The tables of `skyleaf yields`: a row a plot, and a row a line."""

import geopandas as gpd
import numpy as np
import pandas as pd

from skyleaf.features import genetics
from skyleaf.features.yield_classes import Grading
from skyleaf.regression.outcome import probability_columns
from skyleaf.sources.tables import listed
from skyleaf.workflows import yield_scores


def measured(
    layer: gpd.GeoDataFrame, design: list[pd.Series], target: pd.Series, classes: pd.Series
) -> gpd.GeoDataFrame:
    columns = dict(zip(("line", "block"), design, strict=False))
    if target is not classes:
        columns["yield"] = target
    return layer[["plot_id", "geometry"]].assign(**columns, yield_class=classes)


def predicted(predictions: pd.DataFrame, grading: Grading | None) -> pd.DataFrame:
    """Plots that lack a yield are predicted by the model of all the others, and have no fold."""
    kept = predictions.filter(regex="^(lower|upper|probability_.*)$")
    amount = {"predicted_yield": predictions["predicted"]} if grading else {}
    first = {"predicted_class": yield_scores.as_classes(predictions, grading), **amount}
    return pd.DataFrame(first).join(kept).assign(fold=predictions["fold"].astype("Int64"))


def ranked_lines(
    plots: pd.DataFrame, design: list[pd.Series], grading: Grading | None
) -> pd.DataFrame | None:
    """Ranked by yield, or by the mean of their plots' classes from 0 for the lowest."""
    classes = plots["yield_class"].cat
    if grading:
        values = plots[["yield", "predicted_yield"]]
    elif classes.ordered:
        chances = plots.reindex(columns=probability_columns(classes.categories), fill_value=0)
        grades = {
            "grade": classes.codes.where(classes.codes >= 0),
            "predicted_grade": chances @ np.arange(chances.shape[1]),
        }
        values = pd.DataFrame(grades)
    else:
        return None
    # The model that predicts a lost plot has seen its line's other plots.
    is_seen = plots["fold"].isna() & design[0].isin(design[0][plots["fold"].notna()])
    values.loc[is_seen, values.columns[1]] = np.nan
    means = genetics.analyse(values, *design).means.rename_axis("line")
    ranks = (
        means.rank(ascending=False, method="min").astype("Int64").set_axis(["rank", "predicted_rank"], axis=1)
    )
    table = ranks.join(means).assign(plot_count=design[0].value_counts())
    if grading:
        table["yield_class"] = grading.grade(means["yield"])
    return table.sort_values(["rank", "predicted_rank"]).reset_index()


def notes(plots: pd.DataFrame, design: list[pd.Series]) -> list[str]:
    found = []
    if len(lost := plots["plot_id"][plots["yield_class"].isna()]):
        found.append(f"{len(lost):,} plots have no yield, and are only predicted: {listed(lost, 30)}.")
    if not design:
        found.append("No column of lines was found, so none is ranked or held out; name it with --line.")
    return found
