"""The one training loop: a budget of time or steps, averaged weights, and checkpoints to resume from."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from skyleaf.errors import SkyleafError
from skyleaf.progress import progress_bar
from skyleaf.training.muon import Muon
from skyleaf.training.precision import mixed_precision

_CURVE_POINTS = 12
_CHECKPOINT_S = 20
_OPTIMISERS = {
    "muon": Muon,
    "adamw": torch.optim.AdamW,
    "adam": torch.optim.Adam,
    "sgd": partial(torch.optim.SGD, momentum=0.9),
}


def cosine(done: float) -> float:
    """A short warm-up, then half a cosine."""
    return min(1, 0.05 + done / 0.03) * (0.51 + 0.49 * math.cos(math.pi * done))


@dataclass(frozen=True)
class Schedule:
    """Training ends at `seconds` or `steps`, whichever comes first.

    `decay` maps the share done to a factor on the learning rate. With `average`, the weights that come
    out are a running mean over about the last twentieth of the steps.
    """

    seconds: float = math.inf
    steps: float = math.inf
    learning_rate: float = 1e-3
    optimiser: Literal["muon", "adamw", "adam", "sgd"] = "adamw"
    weight_decay: float = 0.02
    decay: Callable[[float], float] = cosine
    average: bool = True


@dataclass
class History:
    """How far training has come. `curve` has rows of `step`, `seconds`, `loss` and what `validate` gave."""

    steps: int = 0
    seconds: float = 0.0
    done: float = 0.0
    curve: list[dict[str, float]] = field(default_factory=list)


def pick_device(device: str = "auto") -> torch.device:
    """CUDA where there is one, unless told otherwise."""
    if device not in ("auto", "cpu", "cuda"):
        raise SkyleafError(f"--device {device}: choose auto, cpu or cuda.")
    if device == "cuda" and not torch.cuda.is_available():
        raise SkyleafError("--device cuda: PyTorch finds no CUDA device; use --device cpu.")
    return torch.device("cuda" if device != "cpu" and torch.cuda.is_available() else "cpu")


def fit(
    network: nn.Module,
    batch_loss: Callable[[int], torch.Tensor],
    schedule: Schedule,
    *,
    validate: Callable[[], dict[str, float]] = dict,
    checkpoint: Path | None = None,
    progress: bool = False,
) -> History:
    """Train in place, on the device that the network is on, and leave it in evaluation mode.

    `batch_loss(step)` draws a batch and returns its loss; it runs in bfloat16 where that is faster.
    A `checkpoint` file is resumed if it exists, so its name must identify the data and the settings.
    """
    state = _State(network.to(memory_format=torch.channels_last), schedule)
    if checkpoint and checkpoint.exists():
        state.load(checkpoint)
    history, losses = state.history, []
    saved = last = time.monotonic()
    with progress_bar("Training", 1, progress) as update:
        network.train()
        while history.done < 1:
            losses.append(state.step(batch_loss))
            now = time.monotonic()
            history.seconds += now - last
            history.done += (now - last) / max(schedule.seconds, 1e-9) if schedule.seconds < math.inf else 0
            history.done, last = max(history.done, history.steps / schedule.steps), now
            if history.done >= min(1, (len(history.curve) + 1) / _CURVE_POINTS):
                point = {"step": history.steps, "seconds": history.seconds, "loss": sum(losses) / len(losses)}
                with torch.no_grad():
                    network.eval()
                    history.curve.append(point | validate())
                network.train()
                losses = losses[-1:]
            if checkpoint and now - saved > _CHECKPOINT_S:
                state.save(checkpoint)
                saved = now
            update(history.done, f"step {history.steps}, loss {sum(losses) / len(losses):.3f}")
    network.load_state_dict(state.mean)
    network.eval()
    return history


class _State:
    """Everything that a checkpoint holds."""

    def __init__(self, network: nn.Module, schedule: Schedule) -> None:
        self.network, self.schedule, self.history = network, schedule, History()
        self.weights = network.state_dict()
        self.mean = {name: value.clone() for name, value in self.weights.items()}
        self.trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
        groups = [
            {"params": [p for p in self.trained if p.ndim > 1], "weight_decay": schedule.weight_decay},
            {"params": [p for p in self.trained if p.ndim <= 1], "weight_decay": 0},
        ]
        self.optimiser = _OPTIMISERS[schedule.optimiser](groups)
        self.device = self.trained[0].device.type

    def step(self, batch_loss: Callable[[int], torch.Tensor]) -> float:
        for group in self.optimiser.param_groups:
            group["lr"] = self.schedule.learning_rate * self.schedule.decay(self.history.done)
        with mixed_precision(self.device):
            loss = batch_loss(self.history.steps)
        self.optimiser.zero_grad()
        loss.backward()
        if nn.utils.clip_grad_norm_(self.trained, 10).isfinite():
            self.optimiser.step()
        self.history.steps += 1
        share = min(1, 20 / self.history.steps) if self.schedule.average else 1
        for name, value in self.weights.items():
            self.mean[name].lerp_(value, share) if value.is_floating_point() else self.mean[name].copy_(value)
        return loss.item()

    def save(self, path: Path) -> None:
        tensors = {f"weights/{name}": value for name, value in self.weights.items()}
        tensors |= {f"mean/{name}": value for name, value in self.mean.items()}
        for index, moments in self.optimiser.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": value for name, value in moments.items()}
        unfinished = path.with_suffix(".partial")
        copies = {name: value.clone(memory_format=torch.contiguous_format) for name, value in tensors.items()}
        save_file(copies, unfinished, {"history": json.dumps(asdict(self.history))})
        unfinished.replace(path)

    def load(self, path: Path) -> None:
        parts: dict[str, dict[str, torch.Tensor]] = {}
        for key, value in load_file(path, self.device).items():
            part, _, name = key.partition("/")
            parts.setdefault(part, {})[name] = value
        self.network.load_state_dict(parts.pop("weights"))
        self.mean = parts.pop("mean")
        moments = {int(index): values for index, values in parts.items()}
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": moments})
        with safe_open(path, "pt") as file:
            self.history = History(**json.loads(file.metadata()["history"]))
