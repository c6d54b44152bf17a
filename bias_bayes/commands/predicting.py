"""The command that tabulates the size/count trade-off."""

from pathlib import Path
from typing import Annotated

import typer

import bias_bayes as bb
from bias_bayes.commands.console import (
    Background,
    ExamplesPath,
    ImageDir,
    Label,
    Overwrite,
    Seed,
    protect_background,
    read_protected,
)
from bias_bayes.data.overwrite import OverwritePolicy

NAMES = PLOT, TABLE = "tradeoff.png", "tradeoff.csv"
COLUMNS = ["region_size", "log_evidence", "fit", "occam_cost", "hypothesis_cost"]


def tradeoff(
    examples: ExamplesPath,
    out: Annotated[Path, typer.Option(metavar="DIR", description="For tradeoff.png and tradeoff.csv.")],
    label: Label = None,
    image_dir: ImageDir = None,
    background: Background = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Give the evidence over region count and size, split into fit, Occam cost and hypothesis cost."""
    from bias_bayes.report import figure, plot_tradeoff
    from bias_bayes.results import findings

    policy = OverwritePolicy(overwrite=overwrite)
    read = read_protected(examples, policy, label=label, image_dir=image_dir)
    protect_background(background, policy)
    for name in NAMES:
        policy.check_file(out / name)
    fit = bb.fit(read, background=background, seed=seed, quick=True)
    surface = fit.get_evidence_by_count_and_size()
    table = surface.to_dataframe()[COLUMNS].dropna()
    with policy.stage_files(out) as directory:
        figure(plot_tradeoff, surface, size=(6.4, 4.2)).savefig(directory / PLOT, dpi=150)
        table.to_csv(directory / TABLE, float_format="%.3f", lineterminator="\n")

    print(findings.count(fit))
    print("For each side of the regions in sites, the count of greatest evidence, in nats:")
    best_rows = table.loc[table.groupby("side")["log_evidence"].idxmax(), COLUMNS[1:]].reset_index()
    print(best_rows.to_string(index=False, float_format="{:.1f}".format))
    print("Wrote", ", ".join(str(out / name) for name in NAMES))
