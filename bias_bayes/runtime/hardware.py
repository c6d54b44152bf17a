"""What the processor or accelerator can do."""

from functools import cache
from pathlib import Path

import jax

_CPU_INFO = Path("/proc/cpuinfo")
_BFLOAT16_FLAGS = frozenset({"avx512_bf16", "amx_bf16"})


@cache
def has_bfloat16() -> bool:
    """Whether JAX's default device multiplies bfloat16 in hardware. Where that can't be told, it is taken not to."""
    device = jax.devices()[0]
    if device.platform != "cpu":
        capability = str(getattr(device, "compute_capability", "")).partition(".")[0]
        return device.platform == "tpu" or (capability.isdigit() and int(capability) >= 8)
    try:
        return not _BFLOAT16_FLAGS.isdisjoint(_CPU_INFO.read_text(errors="replace").split())
    except OSError:
        return False
