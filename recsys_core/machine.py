"""Getting the most from the hardware at hand."""

import torch

from recsys_core.errors import BadInput


def pick_device(setting: str) -> torch.device:
    if setting == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(setting)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise BadInput(f"training.device: this machine has no {setting}. Use `auto` or `cpu`.")
    return device


def pick_precision(setting: str, device: torch.device) -> torch.dtype:
    """bfloat16 is some four times as fast where a processor has it, and far slower where not."""
    if setting == "auto":
        native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
        setting = "bfloat16" if native else "float32"
    return torch.bfloat16 if setting == "bfloat16" else torch.float32
