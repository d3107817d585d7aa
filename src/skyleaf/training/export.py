"""From PyTorch to what a model folder holds."""

import copy
import io
import logging
from collections.abc import Sequence

import numpy as np
import torch
from safetensors.torch import save
from torch import nn

from skyleaf.quiet import block_telemetry, ignoring


def to_onnx(network: nn.Module, example: np.ndarray, any_size: bool = True) -> bytes:
    """Export a network of (batch, bands, height, width) floats; `example` is (height, width, bands)."""
    network = copy.deepcopy(network).cpu().eval().to(memory_format=torch.contiguous_format)
    axes = {"image": {0: "batch", 2: "height", 3: "width"} if any_size else {0: "batch"}}
    stream = io.BytesIO()
    with ignoring(""):  # The tracing exporter takes a second where the newer one takes tens of them.
        torch.onnx.export(
            network,
            (as_batch([example]),),
            stream,
            input_names=["image"],
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
    return stream.getvalue()


def to_int8(weights: bytes, examples: Sequence[np.ndarray], keep_float: Sequence[str] = ()) -> bytes:
    """Quantise an ONNX network on (height, width, bands) examples, but for the nodes that match `keep_float`.

    Weights use seven bits, as eight overflow on CPUs without VNNI.
    """
    block_telemetry()
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # NNCF has it look for CUDA.
    import nncf
    import onnx
    from nncf.quantization.advanced_parameters import AdvancedQuantizationParameters, OverflowFix
    from rich import get_console

    nncf.disable_logging()
    with get_console().capture(), ignoring(""):  # NNCF draws progress bars unasked.
        quantised = nncf.quantize(
            onnx.load_from_string(weights),
            nncf.Dataset([{"image": as_batch([example]).contiguous().numpy()} for example in examples]),
            preset=nncf.QuantizationPreset.MIXED,
            subset_size=len(examples),
            ignored_scope=nncf.IgnoredScope(patterns=list(keep_float), validate=False),
            advanced_parameters=AdvancedQuantizationParameters(overflow_fix=OverflowFix.ENABLE),
        )
    return quantised.SerializeToString()


def to_safetensors(network: nn.Module) -> bytes:
    """The weights from which training can go on."""
    return save({name: value.cpu().contiguous() for name, value in network.state_dict().items()})


def as_batch(images: Sequence[np.ndarray], device: torch.device | str = "cpu") -> torch.Tensor:
    """(height, width, bands) images as a (batch, bands, height, width) float tensor, channels last."""
    return torch.from_numpy(np.stack(images)).to(device).permute(0, 3, 1, 2).float()
