"""A model is a folder: a JSON card, ONNX weights, and safetensors from which training can go on."""

import hashlib
import threading
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from skyleaf.errors import SkyleafError
from skyleaf.inference.runtime import Network, load_network
from skyleaf.paths import PathLike
from skyleaf.sources.bands import RGB, BandChoice

if TYPE_CHECKING:
    from skyleaf.sources.raster import Raster
    from skyleaf.sources.scene import Scene

CARD, WEIGHTS, TRAINABLE = "card.json", "model.onnx", "trainable.safetensors"
SHIPPED = Path(__file__).parents[1] / "models"
FORMAT_VERSION = 1
MAX_CARD_BYTES = 10 << 20
_COMPILING = threading.Lock()


class Card(BaseModel):
    """What a network expects and what its outputs mean.

    `bands` are colours, or band numbers as text. `full_scale` is the stored value that the network sees
    as 255; if None, it is read off each raster. `tile_px` is the largest window that the network is
    given, `margin_px` of it on each side being context; with `fixed_size`, it takes no other size. Pixels
    (0 to 255) are divided by `input_divisor` on the way in. Crowns of the `rays` decoder are enlarged by
    `outline_scale`. `options` belong to the decoder or the network.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    format_version: int = FORMAT_VERSION
    task: Literal["crowns", "health", "classes"]
    arch: str
    decoder: Literal["rays", "yolo", "pixels"]
    classes: tuple[str, ...] = Field(min_length=1, max_length=254)
    gsd_m: float = Field(ge=1e-5, le=1e4)
    bands: tuple[str, ...] = Field(default=RGB, min_length=1)
    full_scale: float | None = Field(default=None, gt=0)
    threshold: float = Field(default=0.5, ge=0, le=1)
    tile_px: int = Field(default=1216, ge=320, le=4096, multiple_of=32)
    margin_px: int = Field(default=96, ge=0, le=128, multiple_of=32)
    fixed_size: bool = False
    input_divisor: float = Field(default=1, gt=0)
    outline_scale: float = Field(default=1, ge=0.5, le=2)
    options: dict[str, Any] = {}
    training: dict[str, Any] = {}
    scores: dict[str, Any] = {}


class _Version(BaseModel):
    format_version: int


@dataclass(eq=False, repr=False)
class Model:
    """A card with its ONNX `weights` and, where training can go on, the `trainable` ones."""

    card: Card
    weights: bytes
    trainable: bytes | None = None
    name: str = "new model"
    _networks: dict[tuple[Any, ...], Network] = field(default_factory=dict, init=False)

    @classmethod
    def load(cls, source: "PathLike | Model | None", task: str | None = None) -> "Model":
        """The model in a folder, or the shipped one for `task` if None. With a `task`, others are refused."""
        model = source if isinstance(source, Model) else cls._read(Path(source or SHIPPED / str(task)))
        if task and model.card.task != task:
            raise SkyleafError(f"{model.name}: is a {model.card.task} model; give a {task} model.")
        return model

    def write(self, folder: Path) -> None:
        (folder / CARD).write_text(self.card.model_dump_json(indent=2) + "\n", encoding="utf-8")
        (folder / WEIGHTS).write_bytes(self.weights)
        if self.trainable:
            (folder / TRAINABLE).write_bytes(self.trainable)

    def with_card(self, **changes: Any) -> "Model":
        """The same weights under a changed card."""
        model = Model(Card(**{**self.card.model_dump(), **changes}), self.weights, self.trainable, self.name)
        model._networks = self._networks
        return model

    @cached_property
    def identity(self) -> dict[str, str]:
        digest = hashlib.sha256(self.card.model_dump_json().encode() + self.weights).hexdigest()
        return {"name": self.name, "arch": self.card.arch, "digest": digest}

    def scene(self, raster: "Raster", bands: BandChoice = None) -> "Scene":
        """A raster as this model expects it."""
        from skyleaf.sources.scene import Scene  # Late, so that the network can compile while GDAL loads.

        return Scene(raster, self.card.gsd_m, self.card.bands, bands, self.card.full_scale)

    def network(self, device: str = "cpu", streams: int = 1, threads: int | None = None) -> Network:
        """The compiled network, made once in each process."""
        key = (device, streams, threads)
        with _COMPILING:
            if key not in self._networks:
                self._networks[key] = load_network(self.weights, *key, divisor=self.card.input_divisor)
        return self._networks[key]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "trainable": None, "_networks": {}}

    @classmethod
    def _read(cls, folder: Path) -> "Model":
        if not ((folder / CARD).is_file() and (folder / WEIGHTS).is_file()):
            raise SkyleafError(
                f"{folder}: holds no {CARD} and {WEIGHTS}; give the folder that 'skyleaf train' wrote."
            )
        trainable = (folder / TRAINABLE).read_bytes() if (folder / TRAINABLE).is_file() else None
        name = f"shipped {folder.name} model" if folder.parent == SHIPPED else str(folder.resolve())
        return cls(_read_card(folder / CARD), (folder / WEIGHTS).read_bytes(), trainable, name)


def _read_card(path: Path) -> Card:
    if path.stat().st_size > MAX_CARD_BYTES:
        raise SkyleafError(f"{path}: is over {MAX_CARD_BYTES >> 20} MB, so it is no model card.")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    try:
        if _Version.model_validate_json(text).format_version > FORMAT_VERSION:
            raise SkyleafError(f"{path}: was written by a newer Skyleaf; upgrade to open it.")
        return Card.model_validate_json(text)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "the file"
        raise SkyleafError(f"{path}: {where}: {fault['msg']}; restore the card, or train again.") from None
