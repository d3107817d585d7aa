"""Ways to train a class map: Skyleaf's own, and those of the two papers."""

from dataclasses import dataclass, replace
from typing import Literal

DEFAULT_ARCH, FOREST = "mobilenetv4-unet", "random-forest"
ARCHS = (DEFAULT_ARCH, "unet", "deeplabv3plus", "deeplabv3", FOREST, f"{FOREST}-texture")
DEEPLAB_PX = 320


@dataclass(frozen=True)
class Preset:
    """A step sees `batch` images, each of `across` x `across` chips of `chip_px`.

    A share `on_labels` of the chips holds a label, off the middle by up to `shift` of the chip's side.
    `variety` names how chips are changed. `dice` adds the Dice loss to the cross-entropy. The learning
    rate follows a cosine, or stays `steady` but for a fall to a tenth every `fall_epochs`.
    """

    chip_px: int = 128
    across: int = 2
    batch: int = 3
    on_labels: float = 0.5
    shift: float = 0.4
    variety: Literal["free", "pine-wilt", "none"] = "free"
    dice: bool = True
    optimiser: Literal["muon", "adamw", "adam", "sgd"] = "muon"
    learning_rate: float = 3e-3
    weight_decay: float = 0.02
    steady: bool = False
    epochs: int | None = None
    fall_epochs: int | None = None


LIGHT = Preset()
HEAVY = Preset(batch=2, optimiser="adamw", learning_rate=5e-4)  # Muon's own cost grows with the width.
DEEPLAB = replace(HEAVY, chip_px=DEEPLAB_PX // 2)
PINE_WILT = Preset(
    across=1,
    batch=32,
    on_labels=1,
    shift=0.2,
    variety="pine-wilt",
    dice=False,
    optimiser="adam",
    learning_rate=1e-4,
    weight_decay=0,
    steady=True,
    epochs=30,
)
RICE_YIELD = Preset(
    chip_px=DEEPLAB_PX,
    across=1,
    batch=1,
    on_labels=0,
    variety="none",
    dice=False,
    optimiser="sgd",
    learning_rate=1e-4,
    weight_decay=4e-5,
    steady=True,
    fall_epochs=100,
)


def preset_for(arch: str, paper: bool) -> Preset:
    if arch.startswith("deeplab"):
        return RICE_YIELD if paper else DEEPLAB
    return PINE_WILT if paper else LIGHT if arch == DEFAULT_ARCH else HEAVY
