"""What to read: one labelled set, or a TOML list of them."""

import os
import re
import tomllib
from fnmatch import fnmatch
from pathlib import Path, PurePath
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from skyleaf.errors import SkyleafError
from skyleaf.sources.labels.shapes import parsing, read_text

_Texts = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
_Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_EVERYWHERE = "all"
_AUGMENTED = re.compile(r"(.+?)(_(jpe?g|png|tiff?))?\.rf\.\w+$", re.I)


class LabelSet(BaseModel):
    """A `[[set]]` table; docs/labels.md describes its keys."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    path: Annotated[_Texts, Field(min_length=1)]
    labels: str | None = None
    labelled_area: str | None = None
    gsd: _Positive | None = None
    point_radius: _Positive | None = None
    weight: _Positive = 1.0
    name: str = ""
    bands: str | tuple[int, ...] | None = None
    include: _Texts = ["*"]
    exclude: _Texts = []
    group: re.Pattern[str] | None = None
    classes: dict[str, str] = {}
    negative: bool = False

    @property
    def title(self) -> str:
        return self.name or Path(self.path[0].partition("?")[0]).resolve().stem

    @property
    def is_all_labelled(self) -> bool:
        return self.labelled_area == _EVERYWHERE or (self.negative and not self.labelled_area)

    def takes(self, image: PurePath) -> bool:
        """Whether `include` and `exclude` let an image in, by its name or its path within the set."""
        names = (image.name, image.stem, image.as_posix())
        included, excluded = (
            any(fnmatch(name, glob) for name in names for glob in globs)
            for globs in (self.include, self.exclude)
        )
        return included and not excluded

    def group_of(self, image: PurePath) -> str:
        """By default the image itself, together with the augmented copies that Roboflow makes of it."""
        if self.group and (match := self.group.search(image.name) or self.group.search(image.as_posix())):
            return match[0]
        copy = _AUGMENTED.match(image.stem)
        return copy[1] if copy else image.with_suffix("").as_posix()


def read_sets(path: Path, defaults: dict[str, Any]) -> list[LabelSet]:
    """The sets of a TOML file; `defaults` fill the keys that a set leaves out."""
    with parsing(path, "TOML"):
        content = tomllib.loads(read_text(path))
    tables = content.get("set")
    if set(content) != {"set"} or not (
        tables and isinstance(tables, list) and all(isinstance(table, dict) for table in tables)
    ):
        raise SkyleafError(f'{path}: must hold only [[set]] tables, each with at least path = "...".')
    sets = [checked(defaults | table, f"{path}, set {number}") for number, table in enumerate(tables, 1)]
    return [_beside(item, path) for item in sets]


def checked(keys: dict[str, Any], source: str) -> LabelSet:
    try:
        return LabelSet(**keys)
    except ValidationError as error:
        first = error.errors()[0]
        fix = (
            f"the keys are {', '.join(LabelSet.model_fields)}"
            if first["type"] == "extra_forbidden"
            else "correct it"
        )
        raise SkyleafError(f"{source}: {first['loc'][0]}: {first['msg'].lower()}; {fix}.") from None


def _beside(item: LabelSet, toml: Path) -> LabelSet:
    """With its paths taken from the TOML file's folder."""
    files = {key: _located(text, toml) for key in ("labels", "labelled_area") if (text := getattr(item, key))}
    return item.model_copy(update={"path": [_located(text, toml) for text in item.path], **files})


def _located(text: str, toml: Path) -> str:
    if text == _EVERYWHERE and not (toml.parent / text).exists():
        return text
    expanded = os.path.expandvars(text)
    if unset := re.search(r"\$\{?([A-Z_][A-Z0-9_]*)", expanded):
        raise SkyleafError(f"{toml}: uses ${unset[1]}, which is not set; set it in the environment.")
    return expanded if "://" in expanded else str(toml.parent / os.path.expanduser(expanded))  # noqa: PTH111
