"""The review page with 200,000 simulated trees in closed canopy, in headless Chromium."""

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.common import print_table, seconds
from tests.browser import SCREEN, await_tiles, launch, on_map
from tests.scenes import orchard
from tests.support import UTM, north_up
from tests.surveys import discs, write_survey

ACROSS, SPACING_PX, GSD_M, BLOCK_PX = 448, 18, 0.2, 512
SIDE_PX = ACROSS * SPACING_PX


def make_result(folder: Path) -> tuple[Path, Path]:
    block, mosaic = np.moveaxis(orchard(BLOCK_PX, BLOCK_PX)[0], -1, 0), folder / "mosaic.tif"
    profile = {"tiled": True, "blockxsize": BLOCK_PX, "blockysize": BLOCK_PX, "compress": "jpeg"}
    profile |= {"photometric": "ycbcr", "crs": UTM, "transform": north_up(GSD_M), "dtype": "uint8"}
    with rasterio.open(mosaic, "w", "GTiff", SIDE_PX, SIDE_PX, 3, **profile) as file:
        for _, window in file.block_windows():
            file.write(block, window=window)
    rng = np.random.default_rng(0)
    centres = (np.indices((ACROSS, ACROSS)).reshape(2, -1).T + 0.5) * SPACING_PX
    rows = np.column_stack(
        [centres + rng.uniform(-3, 3, centres.shape), rng.uniform(7.5, 10.5, len(centres))]
    )
    return write_survey(folder / "out", mosaic, discs(rows, 32), rng.uniform(0.3, 1, len(rows))), mosaic


def pan_seconds(page: Page, zoom: int) -> list[float]:
    """Each pan is by a whole column of tiles that were not shown before."""

    def move(code: str) -> None:
        on_map(page, code)
        await_tiles(page)

    move(f"map.setView(toLatLng([{SIDE_PX / 6}, {SIDE_PX / 2}]), {zoom}, {{animate: false}})")
    return [seconds(lambda: move("map.panBy([512, 0], {animate: false})")) for _ in range(2)]


def measure(browser: Browser, result: Path, zooms: range) -> Iterator[tuple[str, float]]:
    command = [sys.executable, "-m", "skyleaf", "view", str(result), "--no-browser"]
    page, lines = browser.new_page(viewport=SCREEN), []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield "start of the command, s", seconds(lambda: lines.append(server.stdout.readline()))
            yield "first view, s", seconds(lambda: (page.goto(lines[0].split()[-1]), await_tiles(page)))
            pans = [time for zoom in zooms for time in pan_seconds(page, zoom)]
            yield from {"median pan, s": statistics.median(pans), "slowest pan, s": max(pans)}.items()
            page.keyboard.press("n")
            page.wait_for_selector("#selection")
            await_tiles(page)
            counted = page.locator("#count", has_text=f"{ACROSS**2 - 1:,}")
            yield "rejecting a tree, s", seconds(lambda: (page.keyboard.press("x"), counted.wait_for()))
        finally:
            page.close()
            server.terminate()
            server.wait()
            (result / "edits.sqlite").unlink(missing_ok=True)


def rows(browser: Browser, result: Path, mosaic: Path) -> Iterator[dict[str, object]]:
    yield {"mosaic": "without overviews", **dict(measure(browser, result, range(-1, 2)))}
    with rasterio.open(mosaic, "r+") as file:
        file.build_overviews([2, 4, 8, 16, 32], rasterio.enums.Resampling.average)
    yield {"mosaic": "with overviews", **dict(measure(browser, result, range(-1, 2)))}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = launch(playwright) or sys.exit("Install Chromium: playwright install chromium.")
        print(f"{ACROSS**2:,} trees on {SIDE_PX:,} x {SIDE_PX:,} pixels")
        print_table(rows(browser, *make_result(Path(folder))))


if __name__ == "__main__":
    main()
