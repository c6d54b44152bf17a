"""The evidence and the fields' posterior of one given design."""

import numpy as np
import xarray as xr
from jaxtyping import Float
from scipy import special

from bias_bayes.inference.evidence import QuadratureRule
from bias_bayes.inference.lattice import FIELD_RINGS
from bias_bayes.inference.priors import Priors
from bias_bayes.maths.rectangles import get_bounding_rectangles
from bias_bayes.views.retinas import Retinas


def compute_design_evidence(retinas: Retinas, priors: Priors, example_ratio: float = 1.0) -> dict[str, float]:
    """Return `log_evidence`, `fit` and `occam_cost` in nats, with the relevance integrated out.

    With an `example_ratio`, they are those expected from that many times as many examples.
    """
    summary = retinas.fields.summarize(retinas.dof)
    # Noise alone gives these odds. What exceeds them grows with the number of examples.
    noise_odds = summary.cost_weights / summary.fit_weights
    odds = noise_odds + example_ratio * (summary.explained / (1 - summary.explained) - noise_odds)
    explained = 1 - 1 / np.maximum(1 + odds, 0.5)
    summary = summary._replace(explained=explained, example_counts=example_ratio * summary.example_counts)
    rule = QuadratureRule.from_prior(priors.distribution("relevance"))
    terms = summary.compute_fit_and_cost(np.outer(rule.values, priors.ring_ratios[retinas.rings]))
    fits, costs = (term.sum(axis=1) for term in terms)
    log_joint = rule.log_masses + fits - costs
    fit, log_evidence = float(special.softmax(log_joint) @ fits), float(special.logsumexp(log_joint))
    return {"log_evidence": log_evidence, "fit": fit, "occam_cost": fit - log_evidence}


def build_field_posterior(
    retinas: Retinas, view_count: int, relevance: Float[np.ndarray, " rings"], channels: list[str]
) -> xr.Dataset:
    """Return the dataset of `Fit.get_field_posterior`."""
    posterior = retinas.fields.compute_posterior(relevance[retinas.rings], retinas.dof)

    def scatter(values: np.ndarray | float, *axes: str, fill: float = np.nan) -> tuple[tuple[str, ...], np.ndarray]:
        array = np.full((view_count, len(FIELD_RINGS), *np.shape(values)[1:]), fill)
        array[retinas.view_indices, retinas.field_indices] = values
        return ("view", "field", *axes), array

    variables = {
        "mean": scatter(posterior.mean, "channel"),
        "mean_precision": scatter(posterior.kappa),
        "dof": scatter(posterior.dof),
        "scale_matrix": scatter(posterior.scale, "channel", "other_channel"),
        "rectangle": scatter(get_bounding_rectangles(retinas.masks), "edge"),
        "site_count": scatter(retinas.masks.sum(axis=(1, 2)), fill=0),
    }
    coordinates = {
        "view": np.arange(view_count),
        "field": np.arange(len(FIELD_RINGS)),
        "ring": ("field", FIELD_RINGS),
        "channel": channels,
        "other_channel": channels,
        "edge": ["top", "left", "bottom", "right"],
    }
    return xr.Dataset(variables, coordinates)
