"""The report of `skyleaf calibrate`."""

from typing import Any

import geopandas as gpd

from skyleaf.report.page import Page, literal, new_figure


def calibration_page(summary: dict[str, Any], table: gpd.GeoDataFrame) -> Page:
    page = Page("Biomass calibration table", "Next: skyleaf fit calibration.csv --target agb_kg -o MODEL")
    page.notes(summary["notes"]).totals(
        {
            "plots": summary["plot_count"],
            "sites": summary["site_count"],
            "field rows used": summary["field_rows_used"],
            "field biomass, t": summary["agb_kg"] / 1_000,
        }
    )
    figure = new_figure(6.5, 4.2)
    axes = figure.subplots()
    points = [axes.scatter(plots["crown_area_m2"], plots["agb_kg"], 18) for _, plots in table.groupby("site")]
    if 1 < len(points) <= 10:
        axes.legend(points, [literal(site) for site in sorted(set(table["site"]))])
    axes.set(xlabel="crown area, m²", ylabel="field biomass, kg")
    page.figure(
        figure, "A point for each plot. One far from the rest may be misplaced, or have a slip in its data."
    )
    used = ", ".join(f"{role} from '{name}'" for role, name in summary["field_columns"].items())
    page.heading("Field data").text(f"Read as: {used}. D is in cm, H and CD in m, and rho in g/cm³.")
    for equation in summary["equations"][:50]:
        page.text(equation)
    shown = [
        "plot_id",
        "site",
        "plot_area_m2",
        "tree_count",
        "crown_area_m2",
        "stem_count",
        "agb_kg",
        "agb_t_ha",
    ]
    return page.heading("Plots").table(table[shown])
