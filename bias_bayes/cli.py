"""The `bias-bayes` command. Each subcommand imports what it needs only when it runs, so that help is instant."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated, Any

import typer

import bias_bayes
from bias_bayes.commands import captions, detecting, evaluating, labels, learning, predicting
from bias_bayes.commands.console import FAILED, complain
from bias_bayes.errors import InputError, InputWarning

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    learning.demo,
    labels.inspect,
    learning.fit,
    detecting.detect,
    evaluating.evaluate,
    labels.export,
    predicting.tradeoff,
):
    app.command()(command)
app.add_typer(captions.app, name="captions")


def _print_version(asked: bool) -> None:
    if asked:
        print(bias_bayes.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", description="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Learn an object's fixation regions from a few boxed images, and detect it with them."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command line, by default the process's own, and exit with its status."""
    # The process is ours, so quick compilations are kept in a cache folder of the user's choice too.
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.02")
    if arguments is None:
        # Each full collection walks all that JAX and pandas have loaded: during the run and at exit, a fifth of a fit.
        gc.set_threshold(2000, 10, 100)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")  # of odd metadata, and of sizes within our own limit
        warnings.simplefilter("default", InputWarning)
        warnings.showwarning = _show_warning  # ty: ignore[invalid-assignment]
        try:
            app(arguments, prog_name="bias-bayes")
        except InputError as error:
            complain(error)
        except OSError as error:
            complain(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error)
        except MemoryError:
            complain("out of memory; use fewer or smaller images, or search for larger sizes")
    sys.exit(FAILED)


def _show_warning(message: Warning | str, *where: Any, **more: Any) -> None:
    complain(message, "warning")
