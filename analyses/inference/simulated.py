"""The sampler on made-up data whose posterior or truth is known. Needs no data folder.

python -m analyses.inference.simulated [enumeration] [calibration] [planted]
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from analyses.common import publish, with_parts
from bias_bayes.inference import Priors
from tests.support.calibration import PRIORS, WRONG, compute_uniformity
from tests.support.enumeration import CASES, compare_case
from tests.support.planted import compute_overlap, plant_views, sample_labels

Row = dict[str, object]


def enumeration() -> Iterator[Row]:
    """Four chains of 2,000 draws on 2 × 3 sites, beside a list of all designs with integrals by quadrature."""
    for case in CASES:
        yield {"model": case, **compare_case(case, 2000)}
    yield {
        "model": "control: the process against the finite mixture",
        **compare_case("Dirichlet process", 2000, truth="finite mixture"),
    }


def calibration() -> Iterator[Row]:
    """Simulation-based calibration on 4 × 4 sites, with the noise known: p-values."""
    for name, priors, simulations, assumed in (
        ("Dirichlet process", PRIORS, 150, None),
        ("finite mixture", replace(PRIORS, partition="finite"), 150, None),
        ("control: a relevance prior 5 times too large", PRIORS, 40, WRONG),
    ):
        yield {"model": name, "simulations": simulations, **compute_uniformity(priors, (4, 4), simulations, assumed)}


def planted() -> Iterator[Row]:
    """Views in white noise on 21 × 21 sites, under the default priors; the mean of three seeds."""
    for across, relevance in product((1, 2, 3, 4), (0.1, 0.3, 1)):
        rows = []
        for seed in range(3):
            sites, members = plant_views(Priors(), across, relevance, seed)
            labels = sample_labels(sites, seed)
            rows.append((labels.max(axis=1).mean(), compute_overlap(members, labels)))
        count, overlap = np.mean(rows, axis=0)
        yield {"planted": across**2, "relevance": relevance, "mean_count": count, "overlap": overlap}


def main() -> None:
    parts = {part.__name__: part for part in (enumeration, calibration, planted)}
    for name in with_parts(argparse.ArgumentParser(description=__doc__), parts).parts:
        publish(f"inference/{name}", pd.DataFrame(parts[name]()))


if __name__ == "__main__":
    main()
