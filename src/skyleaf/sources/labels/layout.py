"""The usual layouts of a folder of labelled images: which file is what, and which go together."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePath, PurePosixPath

from skyleaf.errors import SkyleafError
from skyleaf.sources.labels.shapes import Labels

IMAGE_SUFFIXES = (".tif", ".tiff", ".png", ".jpg", ".jpeg", ".jp2", ".bmp", ".webp", ".vrt")
# Richest form first; masks come after them all.
LABEL_SUFFIXES = (".gpkg", ".shp", ".geojson", ".fgb", ".json", ".kml", ".kmz",
                  ".xml", ".txt", ".csv", ".tsv", ".xlsx", ".gpx")  # fmt: skip
MAX_FILES = 500_000

_SIDECARS = (".json", ".xml", ".txt")
_MASK_FOLDER = re.compile(
    r"(.*[\W_])?(masks?|labels?|ann(otations?|_dir)?|gt|segmentationclass(png)?)([\W_].*)?|.*annot", re.I
)
_MASK_ENDING = re.compile(r"[-_. ](mask|label|gt|seg)s?$", re.I)
_NOT_A_PHOTO = re.compile(r"(.*[\W_])?(chm|dsm|dtm|dem)", re.I)
_NOT_LABELS = re.compile(r"plots?|aoi|boundary|class_dict|summary|.*\.(aux|shp|tiff?)", re.I)
_SKIPPED_FOLDER = re.compile(r"\..*|__MACOSX|ImageSets|SegmentationObject.*|.*Visualization")
_SPLIT = re.compile(r"(?:^|[\W_])(train|val|test)(?:ing|id|idation)?\d*(?:$|[\W_])", re.I)


def list_folder(folder: Path) -> tuple[list[Path], list[Path]]:
    """The images below a folder, and the files that may hold their labels."""
    files = _walk(folder)
    described = {path.with_suffix("") for path in files if path.suffix.lower() in _SIDECARS}
    images: list[Path] = []
    labels: list[Path] = []
    for path in files:
        suffix = path.suffix.lower()
        if suffix in IMAGE_SUFFIXES and not _NOT_A_PHOTO.fullmatch(path.stem):
            is_mask = _looks_like_mask(path.relative_to(folder)) and path.with_suffix("") not in described
            (labels if is_mask else images).append(path)
        elif suffix in LABEL_SUFFIXES and not _NOT_LABELS.fullmatch(path.stem):
            labels.append(path)
    return images, labels


def image_of_mask(mask: Path) -> str:
    return _MASK_ENDING.sub("", mask.stem) + mask.suffix


def split_of(path: PurePath) -> str:
    """'train', 'val' or 'test' if a folder of this relative path is named so; else ''."""
    found = (_SPLIT.search(part) for part in reversed(path.parts[:-1]))
    return next((match[1].lower() for match in found if match), "")


def is_inner_folder(name: str) -> bool:
    """Whether a folder's name shows that it is only a part of a set."""
    return bool(_SPLIT.search(name) or _MASK_FOLDER.fullmatch(name) or name.lower() == "images")


def pair(images: Iterable[str], labels: Iterable[Labels]) -> tuple[dict[str, list[Labels]], list[Labels]]:
    """Each image's labels, matched by name whatever the extension, and the labels that match no image."""
    by_stem = defaultdict(list)
    for image in images:
        by_stem[_stem(image)].append(image)
    paired, unmatched = defaultdict(list), []
    for item in labels:
        for name in item.images:
            if candidates := by_stem.get(_stem(name)) or by_stem.get(_posix(name).name.casefold()):
                paired[_nearest(candidates, item, name)].append(item)
                break
        else:
            unmatched.append(item)
    return dict(paired), unmatched


def _nearest(candidates: list[str], item: Labels, name: str) -> str:
    """Of images with one name, that whose folders are most like those of its labels."""
    if len(candidates) == 1:
        return candidates[0]
    hint = _words(f"{item.path.resolve().with_suffix('')}/{name}")
    closeness = {
        image: (len(hint & (words := _words(str(Path(image).resolve())))), -len(words))
        for image in candidates
    }
    first, second, *_ = sorted(candidates, key=closeness.__getitem__, reverse=True)
    if closeness[first] == closeness[second]:
        raise SkyleafError(
            f"{item.path}: could be for {first} or for {second}; rename or remove one of them."
        )
    return first


def _words(path: str) -> set[str]:
    return set(re.split(r"[\W_]+", path.casefold())) | set(_posix(path.casefold()).parts)


def _posix(name: str) -> PurePosixPath:
    return PurePosixPath(name.partition("?")[0].replace("\\", "/"))


def _stem(name: str) -> str:
    return _posix(name).stem.casefold()


def _looks_like_mask(path: Path) -> bool:
    if _MASK_ENDING.search(path.stem):
        return True
    for part in reversed(path.parts[:-1]):
        if _MASK_FOLDER.fullmatch(part):
            return True
        if re.search("im(a?ge?)s?", part, re.I):
            break
    return False


def _is_result(folder: Path) -> bool:
    """A result saved among the images holds a model's finds, or copies, which must not pass for labels."""
    return all((folder / name).is_file() for name in ("summary.json", "report.html"))


def _walk(folder: Path) -> list[Path]:
    files: list[Path] = []
    seen = {folder.resolve()}
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = {name: Path(parent, name).resolve() for name in folders if not _SKIPPED_FOLDER.fullmatch(name)}
        folders[:] = [name for name, path in real.items() if path not in seen and not _is_result(path)]
        seen.update(real.values())
        files += [Path(parent, name) for name in names if not name.startswith((".", "~$"))]
        if len(files) > MAX_FILES:
            raise SkyleafError(
                f"{folder}: holds over {MAX_FILES:,} files, the limit; give one of its folders."
            )
    return sorted(files)
