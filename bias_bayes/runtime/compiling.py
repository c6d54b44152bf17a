"""How jitted code is compiled. Nothing here changes JAX's global settings at import.

The marks and options here aren't XLA's promised interface, so each is used only where the installed XLA knows it, and
no result depends on one. A use of `as_one_kernel` must save a tenth of a user's call. With JAX 0.10 on two cores:

| Use                   | The call                                   | CPU time without it |
|-----------------------|--------------------------------------------|---------------------|
| `Separable.responses` | `Recognizer.detect_all`, the default bank  | 3.8 times as long   |
| `filtering.bordered`  | `field_maps`, with the bank pca-gradient   | 1.2 times           |
"""

from collections.abc import Callable
from contextvars import ContextVar, copy_context
from functools import cache, partial, wraps
from threading import Lock
from typing import Any

import jax
from jax.experimental.xla_metadata import set_xla_metadata

from bias_bayes.runtime.cache import use_compilation_cache
from bias_bayes.runtime.process import check_not_forked

_ONE_THREAD = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}  # `as_one_kernel` fails to compile without it
_JOINING = ContextVar("joining", default=False)  # whether `as_one_kernel` acts in the code that is being traced


def _runs(function: Callable[[], Any], options: dict[str, Any]) -> bool:
    try:
        jax.jit(function, compiler_options=options)()
    except jax.errors.JaxRuntimeError:
        return False
    return True


@cache
def _known_options() -> dict[str, Any]:
    return _ONE_THREAD if _runs(lambda: 0, _ONE_THREAD) else {}


@cache
def _can_join() -> bool:
    """Whether XLA compiles one kernel from work so large that it would otherwise share it among threads."""
    large = partial(_joined, lambda: jax.lax.iota("float32", 2**18) + 1)
    return jax.default_backend() == "cpu" and _runs(large, _known_options())


def serial_jit[Result](*static: str) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """`jax.jit` for code that stays on its own thread, so that several calls can each take a core."""

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        lock = Lock()

        @cache
        def jitted() -> Callable[..., Result]:
            return jax.jit(function, static_argnames=static, compiler_options=_known_options())

        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Result:
            check_not_forked()
            # A call returns once it is queued, so the lock only keeps two threads from compiling the same code.
            # Banks broadcast as NumPy does, whatever the caller's option.
            with lock, use_compilation_cache(), jax.numpy_rank_promotion("allow"):
                context = copy_context()
                context.run(_JOINING.set, _can_join())
                return context.run(jitted(), *arguments, **keywords)

        return call

    return decorate


def as_one_kernel[Result](function: Callable[..., Result]) -> Callable[..., Result]:
    """Inside `serial_jit` on a CPU, compile all of `function`, loops too, as one piece of machine code.

    A loop then doesn't dispatch its operations one by one, which costs more than small ones do. The results are also
    stored, where XLA might work them out again for each use. Elsewhere this changes nothing. `function` must not
    scatter, sort, factorize, or multiply two matrices.
    """

    @wraps(function)
    def call(*arguments: Any) -> Result:
        return _joined(function, *arguments) if _JOINING.get() else function(*arguments)

    return call


def _joined[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    """The marks are those that XLA itself puts on a tiny loop."""
    (first, *rest), tree = jax.tree.flatten(jax.jit(function)(*arguments))
    return jax.tree.unflatten(tree, [set_xla_metadata(first, xla_cpu_small_call="true", inlineable="false"), *rest])
