"""Running an ONNX network: OpenVINO on the CPU, ONNX Runtime on CUDA."""

import os
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from skyleaf.errors import SkyleafError, needs_extra
from skyleaf.quiet import block_telemetry

Network = Callable[[np.ndarray], list[np.ndarray]]
"""Takes a (height, width, bands) image and gives each output without its batch axis. Thread-safe."""

_MOST_STREAMS = 8


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_streams() -> int:
    """How many images to work on at once."""
    return min(cores(), _MOST_STREAMS)


def load_network(
    weights: bytes,
    device: str = "cpu",
    streams: int = 1,
    threads: int | None = None,
    dtype: str = "uint8",
    divisor: float = 1,
) -> Network:
    """Compile a network whose input is (batch, bands, height, width) floats, for images of `dtype`.

    `streams` threads may call it at once, and share `threads` cores (by default, all). Pixels are
    divided by `divisor`.
    """
    if device == "cuda":
        return _on_cuda(weights, divisor)
    if device != "cpu":
        raise SkyleafError(f"--device {device}: choose cpu or cuda.")
    graph = read_graph(weights)
    import openvino as ov

    steps = ov.preprocess.PrePostProcessor(graph)
    steps.input().tensor().set_element_type(ov.Type(np.dtype(dtype))).set_layout(ov.Layout("NHWC"))
    steps.input().model().set_layout(ov.Layout("NCHW"))
    if divisor != 1:
        steps.input().preprocess().convert_element_type(ov.Type.f32).scale(float(divisor))
    settings = {
        "NUM_STREAMS": streams,
        "INFERENCE_NUM_THREADS": threads or cores(),
        "ENABLE_CPU_PINNING": False,
    }
    compiled = ov.Core().compile_model(steps.build(), "CPU", settings)
    local = threading.local()

    def run(image: np.ndarray) -> list[np.ndarray]:
        if not hasattr(local, "request"):
            local.request = compiled.create_infer_request()
        outputs = local.request.infer(np.ascontiguousarray(image[None]), share_inputs=True)
        return [output[0] for output in outputs.values()]

    return run


def read_graph(weights: bytes, source: str = "The model's ONNX file") -> Any:
    """An ONNX network as OpenVINO's model."""
    block_telemetry()
    import openvino as ov

    try:
        return ov.Core().read_model(weights)
    except RuntimeError as error:
        raise SkyleafError(f"{source}: is damaged or is no ONNX network; copy or export it again.") from error


def _on_cuda(weights: bytes, divisor: float) -> Network:
    with needs_extra("gpu"):
        import onnxruntime

    onnxruntime.disable_telemetry_events()
    provider = "CUDAExecutionProvider"
    usable = provider in onnxruntime.get_available_providers()
    session = onnxruntime.InferenceSession(weights, providers=[provider]) if usable else None
    if session is None or provider not in session.get_providers():
        raise SkyleafError(
            "--device cuda: ONNX Runtime finds no CUDA device; install the 'gpu' extra, or use --device cpu."
        )
    name = session.get_inputs()[0].name

    def run(image: np.ndarray) -> list[np.ndarray]:
        batch = np.ascontiguousarray(image.transpose(2, 0, 1)[None], np.float32)
        return [output[0] for output in session.run(None, {name: batch / np.float32(divisor)})]

    return run
