"""Headless Chromium, from the system or from `playwright install chromium`."""

import shutil
from pathlib import Path

SCREEN = {"width": 1366, "height": 768}
_NAMES = ("chromium", "chromium-browser", "google-chrome")
_TILES_SHOWN = """async () => {
    const waiting = () => !('ready' in document.body.dataset)
        || [...document.querySelectorAll('img.leaflet-tile')].some((tile) => !tile.complete);
    do await new Promise(requestAnimationFrame); while (waiting() && document.getElementById('error').hidden);
}"""


def launch(playwright):
    """The browser, or None where there is none."""
    paths = [*map(shutil.which, _NAMES), playwright.chromium.executable_path]
    path = next((path for path in paths if path and Path(path).exists()), None)
    return path and playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


def await_tiles(page):
    """Wait until the page has its totals, and every tile on the screen."""
    page.evaluate(_TILES_SHOWN)


def on_map(page, code):
    """Evaluate JavaScript that may use `map` and `toLatLng`."""
    return page.evaluate(f"import('/page/map.js').then(({{map, toLatLng}}) => {{ {code} }})")
