"""Where a plot draws: on given axes, on pyplot's, or in a figure that needs no window or global state."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#555555"  # distinct under every common colour blindness
SIZE = 5.4, 3.4  # inches


def plot(draw: Callable[..., None]) -> Callable[..., Axes]:
    """Turn `draw(axes, ...)` into `draw(..., axes=None)`, which returns the axes. They may still come first."""

    @wraps(draw)
    def call(*arguments: Any, axes: Axes | None = None, **options: Any) -> Axes:
        if axes is None and arguments and isinstance(arguments[0], Axes):
            axes, arguments = arguments[0], arguments[1:]
        if axes is None:
            from matplotlib import pyplot  # only on request, since it starts a backend

            axes = _bare_axes(pyplot.figure(figsize=SIZE, layout="constrained"))
        draw(axes, *arguments, **options)
        return axes

    first, *rest = inspect.signature(draw).parameters.values()
    last = first.replace(kind=first.KEYWORD_ONLY, default=None, annotation=Axes | None)
    call.__signature__ = inspect.Signature([*rest, last], return_annotation=Axes)  # ty: ignore[missing-attribute]
    return call


def figure(plot: Callable[..., object], *arguments: Any, size: tuple[float, float] = SIZE, **options: Any) -> Figure:
    """Draw one plot in a new figure, which pyplot knows nothing of.

    Args:
        plot: One of the `plot_` functions.
        *arguments: Its arguments.
        size: The figure's width and height in inches.
        **options: Its keyword arguments.

    Returns:
        The figure.

    Example:
        `figure(plot_count, fit).savefig("count.png")`
    """
    made = Figure(size, layout="constrained")
    plot(_bare_axes(made), *arguments, **options)
    return made


def rendered(made: Figure, dpi: int) -> Image.Image:
    """The figure's pixels, as RGBA."""
    made.set_dpi(dpi)
    canvas = FigureCanvasAgg(made)
    canvas.draw()
    return Image.fromarray(np.array(canvas.buffer_rgba()))


def _bare_axes(made: Figure) -> Axes:
    axes = made.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    return axes
