"""The number format that training computes in."""

import torch


def mixed_precision(device: str) -> torch.autocast:
    """bfloat16 where the device has instructions for it, and float32 elsewhere."""
    native = (
        torch.cuda.is_bf16_supported(including_emulation=False)
        if device == "cuda"
        else torch.cpu.get_capabilities().get("avx512_bf16", False)
    )
    return torch.autocast(device, torch.bfloat16, enabled=native)
