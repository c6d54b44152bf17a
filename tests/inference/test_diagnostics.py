import numpy as np
import pytest
import xarray as xr

from bias_bayes.inference import Diagnostics
from bias_bayes.inference.diagnostics import WATCHED


def diagnose(chains=4, draws=400, diverging=0.0, **changes):
    """Independent draws, but for the quantities that `changes` maps."""
    values = np.random.default_rng(0).normal(size=(len(WATCHED), chains, draws))
    posterior = {name: changes.get(name, np.asarray)(drawn) for name, drawn in zip(WATCHED, values, strict=True)}
    dataset = xr.Dataset({name: (("chain", "draw"), drawn) for name, drawn in posterior.items()})
    return Diagnostics.of(dataset, np.arange(1000) < 1000 * diverging)


def test_independent_draws_converge():
    found = diagnose()
    assert found.converged
    assert found.meets(1.01, 1000)
    assert str(found).startswith("Converged")


@pytest.mark.parametrize("name", WATCHED)
def test_one_chain_apart_in_any_quantity_fails_with_the_remedy(name):
    found = diagnose(**{name: lambda values: values + np.c_[[2, 0, 0, 0]]})
    assert not found.converged
    assert "more draws" in found.verdict


def test_chains_stuck_at_different_counts_fail():
    assert not diagnose(count=lambda values: 0 * values + np.c_[[20, 20, 21, 21]]).converged


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"draws": 30}, "more draws"),
        ({"diverging": 0.02}, "2% of the draws diverged"),
        ({"chains": 1}, "Not diagnosable"),
        (dict.fromkeys(WATCHED, np.zeros_like), "Not diagnosable"),
    ],
)
def test_other_failures_say_why(options, words):
    found = diagnose(**options)
    assert not found.converged
    assert words in found.verdict


def test_a_constant_count_is_named_as_not_diagnosable():
    found = diagnose(count=np.ones_like)
    assert found.converged
    assert "count never changed" in found.verdict
