"""A pytest plugin that checks the shape and dtype of every jaxtyping annotation, at each call."""

from beartype import beartype
from jaxtyping import install_import_hook


def arrays_only(function):
    """Other annotations are left to ty. `function` is jaxtyping's stand-in, so the package's own keep theirs."""
    function.__annotations__ = {
        name: hint for name, hint in function.__annotations__.items() if "jaxtyping" in repr(hint)
    }
    return beartype(function) if function.__annotations__ else function


install_import_hook("bias_bayes", f"{__name__}.arrays_only")
