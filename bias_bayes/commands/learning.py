"""The commands that infer regions: fit and demo."""

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from itertools import chain, compress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
import typer

import bias_bayes as bb
from bias_bayes.commands.console import (
    NOT_CONVERGED,
    Background,
    ExamplesPath,
    ImageDir,
    Labels,
    Overwrite,
    Seed,
    Sizes,
    complain,
    counted,
    labels_in,
    protect_background,
    read_protected,
    select_labels,
)
from bias_bayes.data import Examples
from bias_bayes.data.naming import match_labels
from bias_bayes.data.overwrite import OverwritePolicy
from bias_bayes.errors import InputError
from bias_bayes.fitting.outputs import INDEX, check_fit_outputs, fit_names, label_folders, write_index

if TYPE_CHECKING:
    from bias_bayes.fitting.fit import Fit

MAX_LABELS = 100  # that are learned without being named


class Prior(StrEnum):
    DP = "dp"
    FINITE = "finite"


def fit(
    examples: ExamplesPath,
    out: Annotated[
        Path, typer.Option(metavar="DIR", description="For views.json, posterior.nc and report.html, by label.")
    ],
    label: Labels = None,
    image_dir: ImageDir = None,
    background: Background = None,
    seed: Seed = 0,
    quick: Annotated[
        bool, typer.Option("--quick", description="Run one short chain, and write only the views.")
    ] = False,
    prior: Annotated[
        Prior | None, typer.Option(description="Dirichlet process (the default) or finite mixture.")
    ] = None,
    count: Annotated[int | None, typer.Option(metavar="K", description="Fix the number of regions.")] = None,
    density: Annotated[float, typer.Option(metavar="X", description="Multiply the fixations per area.")] = 1.0,
    bank: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            description="The detectors: gabor, pca-intensity, pca-gradient, dinov2 or owlvit. "
            "Settings may follow, as in "
            "pca-gradient:patch=11,dimension=25. auto takes owlvit or gabor, whichever best finds held-out examples.",
        ),
    ] = "gabor",
    regions: Annotated[
        Path | None, typer.Option(metavar="PATH", description="A teacher's views, as labelled boxes on the examples.")
    ] = None,
    region_scale: Annotated[float, typer.Option(metavar="X", description="Multiply the sides of those boxes.")] = 1.0,
    no_boxes: Annotated[
        bool, typer.Option("--no-boxes", description="Infer the boxes. EXAMPLES may then be a folder of bare images.")
    ] = False,
    sizes: Sizes = None,
    draws: Annotated[
        int | None, typer.Option(metavar="N", description="Draws a chain. By default as many as convergence takes.")
    ] = None,
    align: Annotated[bool, typer.Option(description="Infer each box's shift, scale and facing.")] = True,
    both_ways: Annotated[
        bool | None,
        typer.Option(
            "--both-ways/--one-way",
            description="Whether to search for the mirrored object too. By default, if the examples face both ways.",
        ),
    ] = None,
    turned: Annotated[
        bool | None,
        typer.Option(
            "--turned/--upright",
            description="Whether the object lies at any turn in the plane. By default, if examples agree better so.",
        ),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Infer the regions' count, sizes and places from boxed images, or with --no-boxes from bare ones.

    Several labels are each learned into a subfolder of --out, and detect, evaluate and export take the whole folder.
    A fit that didn't converge still writes its files, and exits with status 3.
    """
    policy = OverwritePolicy([examples], overwrite=overwrite)
    policy.check_directory(out)
    labels = _labels(examples, label, image_dir, no_boxes=no_boxes)
    sets = [_read(examples, name, image_dir, policy, no_boxes=no_boxes) for name in labels]
    taught = (
        None if regions is None else read_protected(regions, policy, image_dir=image_dir, all_labels=True, clip=False)
    )
    fit_labels = [read.label for read in sets]
    teachers = [taught and _regions_of(label, taught, fit_labels) for label in fit_labels]
    protect_background(background, policy)
    names = fit_names(quick=quick, no_boxes=no_boxes)
    folders = label_folders([str(read.label) for read in sets]) if len(sets) > 1 else {}
    if folders:
        names = [INDEX, *(f"{folder}/{name}" for folder in folders.values() for name in names)]
    check_fit_outputs(out, names, policy)

    results: list[Fit] = []
    for read, teacher in zip(sets, teachers, strict=True):
        if folders:
            print(f"Learning label {len(results) + 1} of {len(sets)}: {read.label}", flush=True)
        result = bb.fit(
            read,
            background=background,
            seed=seed,
            quick=quick,
            prior=None if prior is None else prior.value,
            count=count,
            density=density,
            bank=bank,
            regions=teacher,
            region_scale=region_scale,
            no_boxes=no_boxes,
            sizes=sizes,
            align=align,
            both_ways=both_ways,
            turned=turned,
            draws=draws,
        )
        results.append(result)
    if folders:
        from bias_bayes.fitting.several import turned_alike

        results = turned_alike(results)
    _save_fits(results, folders, out, policy)
    for result, read in zip(results, sets, strict=True):
        if folders:
            print(f"\nLabel: {read.label}", flush=True)
        _summarize(result)
    print("Wrote", ", ".join(str(out / name) for name in names))
    _exit_unless_converged(results)


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", description="For the pictures and the fit.")] = Path("demo"),
    quick: Annotated[bool, typer.Option("--quick", description="Run one short chain, and write no report.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Learn faces from ten photographs, test on held-out ones, and count coins from five boxes."""
    from bias_bayes.commands import demo

    names = [*demo.PICTURES, *fit_names(quick=quick)]
    policy = OverwritePolicy(overwrite=overwrite)
    check_fit_outputs(out, names, policy)
    print(f"Learning from {demo.TRAINING} faces. The first run also compiles the code.", flush=True)
    result = bb.fit(demo.training_faces(), quick=quick)
    _summarize(result)
    print(demo.held_out_error(result.views()), flush=True)
    print(demo.counted_coins())
    with policy.stage_files(out) as staging:
        demo.write_outputs(result, staging)
    print("Wrote", ", ".join(str(out / name) for name in names))
    _exit_unless_converged([result])


def _labels(path: Path, given: list[str] | None, image_dir: Path | None, *, no_boxes: bool) -> Sequence[str | None]:
    """The labels to learn; or just None, where there is nothing to choose from."""
    if given:
        return select_labels(given, labels_in(path, image_dir), f"{path}: no box has")
    found = [] if no_boxes else labels_in(path, image_dir)
    if len(found) > MAX_LABELS:
        raise InputError(f"{path}: {len(found):,} labels, over the limit of {MAX_LABELS}; choose some with --label")
    if len(found) > 1 and "" in found:
        raise InputError(f"{path}: some boxes have a label and some have none; label them all, or choose with --label")
    return found if len(found) > 1 else [None]


def _read(
    path: Path, label: str | None, image_dir: Path | None, policy: OverwritePolicy, *, no_boxes: bool
) -> Examples:
    if not no_boxes:
        return read_protected(path, policy, label=label, image_dir=image_dir)
    from bias_bayes.sites.discovery import unboxed

    with policy.track_inputs():
        return unboxed(path, label=label, image_dir=image_dir)


def _regions_of(label: str | None, regions: Examples, fit_labels: list[str | None]) -> Examples:
    """One label's share of a teacher's regions: those named LABEL/VIEW, as `export` names them for several labels."""
    prefixes = [[name.rpartition("/")[0] for name in names] for names in regions.labels]
    match = match_labels(filter(None, fit_labels), chain.from_iterable(prefixes)).get(label or "")
    own = [np.array([prefix == match for prefix in image_prefixes], bool) for image_prefixes in prefixes]
    if label is None or not any(map(np.any, own)):
        if len(fit_labels) == 1:
            return regions
        raise InputError(f"{regions.source}: no region belongs to {label!r}; name its regions as in {label}/view_0")
    boxes = tuple(boxes[kept] for boxes, kept in zip(regions.boxes, own, strict=True))
    labels = tuple(tuple(compress(names, kept)) for names, kept in zip(regions.labels, own, strict=True))
    return replace(regions, boxes=boxes, labels=labels)


def _save_fits(results: list["Fit"], folders: dict[str, str], out: Path, policy: OverwritePolicy) -> None:
    """Write one fit in `out`, or each of several in its label's subdirectory."""
    from bias_bayes.fitting.storage import write_files

    with policy.stage_files(out) as staging:
        if folders:
            write_index(staging, folders)
        for result, folder in zip(results, folders.values() or [""], strict=True):
            write_files(result, result.views(), result.scenes, result.recipe, staging / folder, out / folder)


def _summarize(result: "Fit") -> None:
    from bias_bayes.results import findings

    if (found := result.inferred_boxes) is not None:
        if found.basis == "loose":
            complain(findings.boxes(found), "warning")
        else:
            print(findings.boxes(found))
        print(findings.box_table(found))
    if result.recipe and result.recipe.bank_scores:
        print(findings.bank(result.recipe.bank_scores))
    if names := result.left_out:
        listed = ", ".join(names[:5]) + ", ..." * (len(names) > 5)
        complain(f"left out {counted(len(names), 'background image')} with the object: {listed}", "warning")
    print(findings.count(result))
    if result.count_is_informed:
        print(findings.count_bars(result))
    if result.observations.turned:
        print(findings.turns(result))
    if result.given is not None:
        print(f"The views are the {len(result.given)} regions that were given.")
    if result.cautions:
        print(findings.cautions(result))
    if not result.agreement.shared:
        complain(findings.agreement(result), "warning")
    if not result.quick and (check := result.self_check) is not None:
        if findings.passes_check(check):
            print(findings.self_check(check, result))
        else:
            complain(findings.self_check(check, result), "warning")
    print("One short chain: convergence isn't checked." if result.quick else result.diagnostics.verdict, flush=True)


def _exit_unless_converged(results: list["Fit"]) -> None:
    unconverged = [result for result in results if not (result.quick or result.converged)]
    for result in unconverged:
        which = f"the fit of {result.views().label!r}" if len(results) > 1 else "the fit"
        draws = result.posterior.sizes["draw"]
        complain(f"{which} didn't converge in {draws} draws a chain; try --overwrite --draws {max(2 * draws, 500)}")
    if unconverged:
        raise typer.Exit(NOT_CONVERGED)
