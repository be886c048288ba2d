"""Where models run, in which precision, and how pretrained ones are loaded."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from labeler.backends.hub import model_folder
from labeler.backends.load_errors import load_error
from labeler.core.errors import LabelerError


def pick_device(setting: str) -> torch.device:
    found = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    if setting == "auto":
        return torch.device(next(filter(found.get, found)))
    if not found[setting]:
        raise LabelerError(
            f'Setting model.device is "{setting}", but torch finds no such GPU. Use "auto".'
        )
    return torch.device(setting)


def compute_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    elif device.type == "mps":
        native = False  # only Apple's later chips have it, and torch does not say which this is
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


def attention_kind(device: torch.device) -> Any:
    """On a CPU the fused kernel's backward pass is slow on short texts: a fifth of each step.

    Elsewhere it is None, with which transformers takes that kernel if the model has it.
    """
    return "eager" if device.type == "cpu" else None


@contextmanager
def loading(name: str, remedy: str) -> Iterator[str]:
    """Yield the folder to load a model from, without transformers' reports.

    A failure becomes one message. From a folder, transformers asks nothing of the hub, such as to
    convert a model's weights.
    """
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    hook = transformers.logging.set_tqdm_hook(_hidden_bar)
    try:
        yield str(model_folder(name, remedy))
    except ImportError as error:  # such as for an image processor that needs torchvision
        cause = str(error).partition(". ")[0]
        raise load_error(name, cause, "Install what it needs, or name another model.") from error
    except (OSError, ValueError, SafetensorError) as error:
        raise load_error(name, error, remedy) from error
    finally:
        transformers.logging.set_verbosity(verbosity)
        transformers.logging.set_tqdm_hook(hook)


def pretrained(kind: Any, folder: str, *, new_head: bool = False, **options: Any) -> Any:
    """A model with all its weights, where transformers would fill the missing ones at random.

    A pooler that the checkpoint lacks is left out. A `new_head` is one that the caller will train.
    """
    model, report = kind.from_pretrained(
        folder, trust_remote_code=False, use_safetensors=True, output_loading_info=True, **options
    )
    missing = {*report["missing_keys"]}
    if pooler := {name for name in missing if name.startswith("pooler.")}:
        model.pooler = None
    if new_head:
        missing = {name for name in missing if name.startswith(f"{model.base_model_prefix}.")}
    if missing := missing - pooler:
        raise ValueError(f"it lacks {len(missing)} of its weights, such as {min(missing)}")
    return model


def _hidden_bar(make_bar: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    # Downloads draw their bars through huggingface_hub, so they stay visible.
    return make_bar(*args, **{**kwargs, "disable": True})
