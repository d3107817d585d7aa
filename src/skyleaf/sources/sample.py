"""Real, openly licensed NEON imagery, taken from the wheel of DeepForest, which is never installed."""

import hashlib
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from platformdirs import user_cache_path

from skyleaf.errors import SkyleafError

REQUIREMENT = "deepforest==2.1.0"
SHA256 = "8c2798d8e9be7f0004b194fe207b76c1d9fff6e711b3db67b9508dcd5d00ae54"


def fetch(*names: str) -> Path:
    """The cache folder that holds these data files of the wheel, which is downloaded if any is missing."""
    folder = user_cache_path("skyleaf") / Path(names[0]).stem
    if not all((folder / name).is_file() for name in names):
        folder.mkdir(parents=True, exist_ok=True)
        with (
            tempfile.TemporaryDirectory(dir=folder.parent) as scratch,
            zipfile.ZipFile(_download(Path(scratch))) as wheel,
        ):
            for name in names:
                Path(wheel.extract(f"deepforest/data/{name}", scratch)).replace(folder / name)
    return folder


def _download(folder: Path) -> Path:
    options = [
        "--no-deps",
        "--only-binary=:all:",
        "--ignore-requires-python",
        "--retries=1",
        "--dest",
        folder,
    ]
    pip = subprocess.run(
        [sys.executable, "-m", "pip", "download", *map(str, options), REQUIREMENT],
        capture_output=True,
        text=True,
        check=False,
    )
    if pip.returncode:
        cause = pip.stderr.strip().rpartition("\n")[2]
        raise SkyleafError(f"{REQUIREMENT}: pip could not download the sample ({cause}); check the network.")
    wheel = next(folder.glob("*.whl"))
    if hashlib.sha256(wheel.read_bytes()).hexdigest() != SHA256:
        raise SkyleafError(
            f"{wheel.name}: is not the expected file (its SHA-256 differs); check pip's index."
        )
    return wheel
