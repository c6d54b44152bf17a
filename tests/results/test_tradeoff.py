import numpy as np
import pandas as pd
import pytest

import bias_bayes as bb
from bias_bayes.inference.sites import Sites
from bias_bayes.results.designs import compute_design_evidence
from bias_bayes.views.retinas import Retinas
from tests.support import planted


def test_at_the_fits_own_images_the_account_is_the_models_evidence(face_fit):
    grids = {"counts": (1, 9), "shares": (0.5, 1)}
    found = bb.tradeoff(face_fit, **grids).sel(images=3)
    np.testing.assert_allclose(found["log_evidence"], face_fit.evidence_surface(**grids)["log_evidence"], atol=1e-3)
    assert found["chosen_log_evidence"] == pytest.approx(float(face_fit.design_evidence()["log_evidence"]), abs=1e-3)


def test_forecast_from_three_examples_is_near_the_evidence_of_nine():
    sites = planted.plant_views(bb.Priors(), 3, 1.0, 0, example_count=9)[0]
    design = bb.Design(np.eye(sites.lattice.site_count, dtype=bool)[22::37])
    few = Sites.from_maps(sites.maps[:3], sites.is_observed[:3], 0, sites.priors)
    forecast = compute_design_evidence(Retinas.from_design(design, few, np.arange(3)), sites.priors, example_ratio=3)
    measured = compute_design_evidence(Retinas.from_design(design, sites, np.arange(9)), sites.priors)
    assert forecast["log_evidence"] == pytest.approx(measured["log_evidence"], rel=0.3)


def test_command_writes_the_evidence_by_count_and_size(home, run, face_fit):
    assert run("tradeoff train.csv --out law").status == 0
    table = pd.read_csv(home / "law/tradeoff.csv").set_index(["count", "side"])["log_evidence"]
    expected = face_fit.get_evidence_by_count_and_size()["log_evidence"].to_series().dropna()
    np.testing.assert_allclose(table, expected, atol=0.01)
    assert 1 < table.idxmax()[0] < 49
    assert (home / "law/tradeoff.png").stat().st_size > 10_000
