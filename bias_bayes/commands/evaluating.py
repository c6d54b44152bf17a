"""The command that scores views on labelled images: evaluate."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
import typer

from bias_bayes.commands.console import ExamplesPath, ImageDir, Labels, Overwrite, Sizes, ViewsPath, read_by_label
from bias_bayes.data.atomic import atomic_write, is_stream
from bias_bayes.data.overwrite import OverwritePolicy
from bias_bayes.errors import InputError

if TYPE_CHECKING:
    from bias_bayes.evaluation import Evaluation

ROC_COLUMNS = ("threshold", "false_alarms", "hits")


def evaluate(
    views: ViewsPath,
    examples: ExamplesPath,
    sizes: Sizes = None,
    label: Labels = None,
    image_dir: ImageDir = None,
    roc: Annotated[Path | None, typer.Option(metavar="CSV", description="Write the ROC curve as a table.")] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="PNG", description="Draw the ROC curve: .png, .svg or .pdf.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Score the views on labelled test images, label by label.

    An image without a box counts as lacking the object.
    """
    from bias_bayes.evaluation.scoring import evaluate_several

    policy = OverwritePolicy(overwrite=overwrite)
    pairs = read_by_label(views, examples, label, policy, image_dir=image_dir, clip=False, split="test")
    if (roc or plot) and len(pairs) > 1:
        raise InputError(f"{views}: a ROC curve is of one label; choose it with --label")
    if (roc or plot) and not pairs[0][1].without_object():
        raise InputError(f"{examples}: every image has a box, but a ROC curve also needs images without the object")
    if plot is not None and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{plot}: a plot's name ends in .png, .svg or .pdf")
    for path in filter(None, (roc, plot)):
        policy.check_file(path)
    results = evaluate_several(pairs, sizes)
    if len(results) > 1:
        _print_table([str(model.label) for model, _ in pairs], results)
        return
    (result,) = results
    with redirect_stdout(sys.stderr if roc is not None and is_stream(roc) else sys.stdout):
        _print_figures(result)
    if roc is not None and result.roc is not None:
        with atomic_write(roc, overwrite=overwrite) as path, path.open("wb") as file:
            np.savetxt(file, np.transpose(result.roc), "%.8g", ",", header=",".join(ROC_COLUMNS), comments="")
    if plot is not None:
        from bias_bayes.report import figure, plot_roc

        with atomic_write(plot, overwrite=overwrite) as path:
            figure(plot_roc, result, size=(4.5, 4.5)).savefig(path, dpi=150)


def _print_figures(result: "Evaluation") -> None:
    undefined = "undefined without images that lack the object" if result.roc is None else ""
    figures = {
        "images": f"{result.present.sum()} with the object, {(~result.present).sum()} without",
        "equal error rate": undefined or f"{result.equal_error_rate:.1%}",
        "AUC": undefined or f"{result.auc:.3f}",
        "best box missed": f"{result.missed:.1%}",
        "break-even error": f"{result.break_even_error:.1%}",
        "recall at the threshold": f"{result.recall:.1%}",
        "false alarms an image": f"{result.false_alarms:.3f}",
        "AP": f"{result.ap:.1%}",
        "AP50": f"{result.ap50:.1%}",
        "count error": f"{result.count_error:.2f} objects an image",
        "count bias": f"{result.count_bias:+.2f} objects an image",
    }
    for name, text in figures.items():
        print(f"{name:<25}{text}")


def _print_table(labels: list[str], results: list["Evaluation"]) -> None:
    """One row a label, and one of their means. A figure that these images can't give is a dash."""
    columns = {
        "AP": ("ap", ".1%"),
        "AP50": ("ap50", ".1%"),
        "recall": ("recall", ".1%"),
        "false alarms": ("false_alarms", ".3f"),
        "count error": ("count_error", ".2f"),
        "count bias": ("count_bias", "+.2f"),
        "equal error rate": ("equal_error_rate", ".1%"),
    }
    names = ["label", *(" ".join(label.split()) for label in labels), "mean"]
    width = max(map(len, names))
    lines = [name.ljust(width) for name in names]
    for title, (attribute, style) in columns.items():
        values = [getattr(result, attribute) for result in results]
        known = [value for value in values if not np.isnan(value)]
        values.append(np.mean(known) if known else np.nan)
        cells = [title, *("-" if np.isnan(value) else format(value, style) for value in values)]
        lines = [f"{line}  {cell:>{max(len(title), 6)}}" for line, cell in zip(lines, cells, strict=True)]
    print(*lines, sep="\n")
    print("Recall, false alarms and counts are at the default threshold. False alarms and counts are per image.")
