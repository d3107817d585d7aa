"""The report of `skyleaf yields`."""

from collections.abc import Sequence

import pandas as pd

from skyleaf.report import pictures
from skyleaf.report.field_map import FieldMap
from skyleaf.report.fit_page import confusion
from skyleaf.report.page import Page


def add_class_maps(page: Page, field: FieldMap, plots: pd.DataFrame, classes: Sequence[str]) -> None:
    palette = {name: pictures.class_colour(index) for index, name in enumerate(classes)}
    legend = pictures.class_legend(classes)
    page.heading("Classes")
    for column, what in (("yield_class", "As measured"), ("predicted_class", "As predicted, held out")):
        field.add_classes(page, plots[column].to_numpy(object), palette, f"{what}: {legend}.")
    page.table(confusion(plots["yield_class"], plots["predicted_class"], classes))


def add_lines(page: Page, lines: pd.DataFrame) -> None:
    page.heading("Lines").text(
        "Means are adjusted for blocks where those are given. A line's prediction comes from imagery alone, "
        "by a model that saw none of its yields."
    ).table(lines, 30)
