"""How far count and crown area move when one real mosaic of 4 ha is stored in other forms."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import skyleaf
from benchmarks.common import print_table
from benchmarks.mosaics import mosaic
from skyleaf.sources.raster import Raster
from skyleaf.sources.scene import Scene
from tests import forms


def rows(folder: Path) -> Iterator[dict[str, object]]:
    image, model = Scene(Raster(mosaic(folder, 2_000))).read().image, skyleaf.Model.load(None, "crowns")
    clean = skyleaf.trees(forms.clean(folder, image), model=model).summary
    for name, write in (forms.FRAMED | forms.RESAMPLED).items():
        summary = skyleaf.trees(write(folder, image), model=model).summary
        count, area = (f"{summary[key] / clean[key] - 1:+.1%}" for key in ("tree_count", "crown_area_m2"))
        yield {"Form": name, "Trees": summary["tree_count"], "Count": count, "Crown area": area}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table(rows(Path(scratch)))
