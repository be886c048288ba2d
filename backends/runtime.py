"""Where models run, in which precision, and how pretrained ones are loaded."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from labeler.backends.hub import announce_downloads
from labeler.core.errors import LabelerError


def pick_device(setting: str) -> torch.device:
    if setting == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if setting == "cuda" and not torch.cuda.is_available():
        raise LabelerError('Setting model.device is "cuda", but torch finds no GPU. Use "auto".')
    return torch.device(setting)


def compute_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        capabilities = torch.cpu.get_capabilities()
        # ATEN_CPU_CAPABILITY can hold torch below what the processor has.
        native = torch.backends.cpu.get_cpu_capability() == "AVX512" and any(
            capabilities.get(name) for name in ("avx512_bf16", "amx_bf16")
        )
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    enabled = compute_dtype(device) is torch.bfloat16
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled)


def attention_kind(device: torch.device) -> str:
    """On a CPU the fused kernel's backward pass is slow on short texts: a fifth of each step."""
    return "eager" if device.type == "cpu" else "sdpa"


@contextmanager
def loading(name: str, remedy: str) -> Iterator[None]:
    """Load a model without transformers' reports, and turn a failure into one message."""
    announce_downloads([name])
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    hook = transformers.logging.set_tqdm_hook(_hidden_bar)
    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise LabelerError(f"Cannot load the model {name}: {reason}. {remedy}") from error
    finally:
        transformers.logging.set_verbosity(verbosity)
        transformers.logging.set_tqdm_hook(hook)


def _hidden_bar(make_bar: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    # Downloads draw their bars through huggingface_hub, so they stay visible.
    return make_bar(*args, **{**kwargs, "disable": True})
