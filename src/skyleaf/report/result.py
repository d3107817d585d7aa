"""What every API function returns."""

import json
import platform
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from pydantic_core import to_json

from skyleaf.paths import PathLike
from skyleaf.report.folder import SUMMARY, files_in, staged
from skyleaf.report.page import Page
from skyleaf.version import __version__

FORMAT_VERSION = 1


@dataclass(repr=False)
class Result(ABC):
    """A command's data, and its `summary`: figures, `settings`, and what identifies its `inputs`."""

    command: ClassVar[str]
    summary: dict[str, Any]

    @abstractmethod
    def headline(self) -> str:
        """The result in one sentence."""

    @abstractmethod
    def write(self, folder: Path) -> None:
        """Write the data files into an empty folder."""

    @abstractmethod
    def page(self) -> Page:
        """The report."""

    def save(self, folder: PathLike) -> Path:
        """Write the data, `summary.json` and `report.html`; an earlier result stays until all are done."""
        with staged(folder, self.command) as stage:
            self.write(stage)
            summary = {"command": self.command, **self.summary, **_stamp()}
            (stage / "report.html").write_text(self.page().render(plain(summary)), encoding="utf-8")
            summary["files"] = files_in(stage)
            (stage / SUMMARY).write_text(json.dumps(plain(summary), indent=2) + "\n")
        return Path(folder)

    def _see_notes(self) -> str:
        """The end of a headline whose notes are too long to be part of it."""
        return f" See the {len(notes)} note(s) in the report." if (notes := self.summary["notes"]) else ""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.headline()}>"


def plain(value: Any) -> Any:
    """The value in JSON's types: NumPy values and paths are converted, and NaN becomes None."""
    return json.loads(to_json(value, inf_nan_mode="null", fallback=lambda item: item.tolist()))


def _stamp() -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "skyleaf_version": __version__,
        "python_version": platform.python_version(),
    }
