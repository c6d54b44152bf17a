"""What a posterior says on its evidence, and on how far it can be trusted."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy import special

from bias_bayes.errors import InputError
from bias_bayes.inference import Diagnostics, sampler
from bias_bayes.inference.counts import compute_log_count_prior
from bias_bayes.inference.density import region_model
from bias_bayes.inference.evidence import Quadrature
from bias_bayes.inference.sums import DesignSums
from bias_bayes.inference.texture import Texture
from bias_bayes.results import criteria
from bias_bayes.results.designs import compute_design_evidence
from bias_bayes.results.draws import Draws
from bias_bayes.results.predictive import build_predictive_groups, check_fields
from bias_bayes.results.sensitivity import compute_sensitivity, describe_sensitivity, tabulate_sensitivity
from bias_bayes.runtime.process import computing
from bias_bayes.views.designs import Design

PRIOR_DRAWS = 75  # of each chain
SIZE_DRAWS = 16  # designs behind the mean size of each count


class Agreement(NamedTuple):
    """Whether the examples share a layout.

    Attributes:
        probability: That they do, from even odds and the Bayes factor against the model with no shared layout.
            One example leaves it at 0.5.
        share: The fraction of a field's variance that is common to the examples.
    """

    probability: float
    share: float

    @property
    def shared(self) -> bool:
        """Whether that is at least as probable as not."""
        return self.probability >= 0.5


class Summary(Draws):
    """The evidence, the diagnostics and the checks of a `Fit`."""

    @property
    def evidence(self) -> xr.Dataset:
        """By count, over all designs and with the shipped model's continuous parameters integrated out.

        `log_evidence` is log p(data | count) in nats above the model with no shared layout, and `log_bayes_factor` is
        the same against the best count. It equals `fit` − `occam_cost` − `hypothesis_cost`. `probability` is the
        posterior that it implies with `log_prior`, and `region_size` the mean size of a few designs of that count.
        """
        if self.quick:
            raise InputError("a quick fit has no evidence; fit without quick")
        return self._evidence

    @property
    def log_marginal_likelihood(self) -> tuple[float, float]:
        """The whole model's log p(data) in nats above the background, and its Monte Carlo standard error.

        It compares priors, mixtures and models on the same examples, retina and background. It includes the evidence of
        the fields' shared covariance, `evidence.attrs["texture"]`, which is the same for every design.
        """
        if "log_marginal_likelihood" not in self.evidence.attrs:
            raise InputError(
                "this fit was made by release 0.2 or earlier, which stored no marginal likelihood; use fit.refit()"
            )
        return float(self.evidence.attrs["log_marginal_likelihood"]), float(self.evidence.attrs["marginal_error"])

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """R-hat, effective sample sizes and divergences, with a verdict."""
        return Diagnostics.of(self.posterior, self.groups["sample_stats"]["diverging"].values)

    @property
    def converged(self) -> bool:
        """`diagnostics.verdict` says why, or what to do. A quick fit has one chain, and can't show that it did."""
        return self.diagnostics.converged

    @property
    def state(self) -> str:
        """In a word or two: "converged", "NOT converged" or "quick"."""
        return "converged" if self.converged else "quick" if self.quick else "NOT converged"

    @cached_property
    def agreement(self) -> Agreement:
        """Whether the examples share a layout, and how much of it."""
        with computing():
            log_odds = special.logsumexp(self._log_count_prior + self._quadrature.log_evidence)
        # Aligning makes any images agree a little. So each pose after the first pays the log of the number of poses,
        # at the design effect of the single sites on which it was chosen.
        design_effect = self.sites.scale_matrices.get_design_effects(np.ones((1, 2)))[0]
        log_odds -= (len(self.sites) - 1) * np.log(self.observations.alignments) * design_effect
        relevance = np.exp(np.log(self.relevance.values).mean())
        probability = special.expit(log_odds) if len(self.sites) > 1 else 0.5
        return Agreement(float(probability), float(relevance / (1 + relevance)))

    @property
    def count_is_informed(self) -> bool:
        """Whether the count comes from the data, which needs two examples or more that share a layout."""
        return self.priors is None or (len(self.sites) > 1 and self.agreement.shared)

    @cached_property
    def cautions(self) -> tuple[str, ...]:
        """What a reader of the count and the size should know, as short clauses."""
        notes = list(self.diagnostics.faults)
        if self.priors is None:
            notes.append("made by the model of release 0.3 or earlier")
        elif not self.count_is_informed:
            notes.append("one example can't show a layout" if len(self.sites) == 1 else "the examples share no layout")
        elif "sensitivity" in self._sensitivity_groups:
            notes += describe_sensitivity(self._sensitivity_groups["sensitivity"])
        return tuple(notes)

    def choose_design(self) -> xr.Dataset:
        """Return the group `design`, which holds the representative design's labels."""
        count = int(np.quantile(self.posterior["count"], 0.5, method="lower"))
        if self.model is region_model and not self.count_is_informed:
            count = 1 + int(np.exp(self._log_count_prior).cumsum().searchsorted(0.5))
        labels = self._find_best_labels(count)
        return xr.Dataset({name: ("site", values) for name, values in zip(sampler.LABELS, labels, strict=True)})

    @computing()
    def design_evidence(self, design: Design | None = None) -> xr.Dataset:
        """The evidence of one design, with the relevance integrated out.

        Args:
            design: By default that of the views.

        Returns:
            `log_evidence`, which is log p(data | design) in nats above the model with no shared layout and equals `fit`
            less `occam_cost`; the number of `regions`; and their mean `region_size` as a share of the frame's size.
        """
        design = self.design() if design is None else design
        terms = compute_design_evidence(self.get_retinas(design), self.sites.priors)
        return xr.Dataset(terms | {"regions": len(design), "region_size": design.region_size})

    @computing()
    def get_evidence_by_count_and_size(self) -> xr.Dataset:
        """The trade-off: the mean evidence of all designs of each count whose regions have one side.

        Returns:
            By `count` and `side` in sites: `log_evidence` in nats, with the relevance integrated out, which equals
            `fit` − `occam_cost` − `hypothesis_cost`. NaN marks a count of regions that the box can't hold.
            `region_size` is the side as a share of the frame's size.
        """
        sums = self.sums if self.sums.uses_data else DesignSums(self.sites)
        return Quadrature.from_priors(sums, self.sites.priors).split_by_count_and_size()

    def evidence_surface(
        self, counts: Sequence[int] = (1, 2, 4, 8, 16, 32, 64), shares: Sequence[float] = (0.25, 0.5, 0.75, 1)
    ) -> xr.Dataset:
        """The evidence of regular grids.

        Args:
            counts: About how many regions each grid has.
            shares: A region's side, as a share of its grid cell's.

        Returns:
            `design_evidence` by count and share.
        """
        frame = self.observations.frame
        rows = [[self.design_evidence(Design.lattice(frame, count, share)) for share in shares] for count in counts]
        grid = xr.combine_nested(rows, ["count", "share"])
        return grid.assign_coords(count=list(counts), share=list(shares)).transpose("count", "share")

    @computing()
    def sensitivity(self, factors: Sequence[float] = (0.25, 0.5, 1, 2, 4), *, prior: str = "count") -> xr.Dataset:
        """The posterior if one prior or constant were scaled, by quadrature.

        Args:
            factors: What it is multiplied by.
            prior: The prior's variable "count", which is the concentration or the finite mixture's mean, "size_scale"
                or "relevance". Or one of these fields of `Priors`: "concentration_shape", "size_spread",
                "relevance_spread", "size_variation", "dof", "scale_matrix", "agreement_median", "floor",
                "example_floor" or "shift". No other field affects the count.

        Returns:
            By factor, the count's `prior_mean`, `posterior_mean` and `probability` by count, and the posterior mean of
            `region_size` with its Monte Carlo `region_size_error`. `truncated` marks a constant that was clipped to its
            range, or a posterior that reaches the greatest count.
        """
        if not (len(factors) and all(0 < factor < np.inf for factor in factors)):
            raise InputError(f"factors must lie above 0, not at {factors}")
        if self.model is not region_model:
            raise InputError("sensitivity knows only the shipped model's priors; use ArviZ's power-scaling for others")
        return compute_sensitivity(self.observations, self._quadrature, self.count, prior, factors)

    @computing()
    def checks(self, samples: int = 40) -> xr.Dataset:
        """Prior and posterior predictive checks. The prior's replicates keep the design and draw the rest afresh.

        Args:
            samples: How many draws to replicate.

        Returns:
            By sample and statistic, the `observed`, `posterior_predictive` and `prior_predictive` values; and by
            statistic the `p_value`, which is the share of posterior replicates at or above the observed value.
        """
        generator, shape = np.random.default_rng([self.seed, 4]), self.posterior["count"].shape
        draws = np.unravel_index(np.linspace(0, np.prod(shape) - 1, samples).astype(int), shape)
        rows = []
        for draw in zip(*draws, strict=True):
            retinas = self.get_retinas(self.design(draw=draw))
            prior = generator.choice(np.concatenate(self._prior_groups["prior"]["relevance"].values))
            rows.append(
                check_fields(
                    retinas, {"posterior": self.posterior["relevance"].values[draw], "prior": prior}, generator
                )
            )
        table = xr.concat(rows, "sample")
        exceeds = (table["posterior_predictive"] >= table["observed"]).where(table["observed"].notnull())
        return table.assign(p_value=exceeds.mean("sample", skipna=False))

    def waic(self) -> Any:
        """WAIC with the example as the unit, as ArviZ's `ELPDData`. Its `warning` is set where it is unreliable."""
        self.need_two_examples()
        if "log_likelihood" not in self.groups:
            raise InputError("a quick fit has no WAIC; fit without quick")
        return criteria.waic(self.groups["log_likelihood"]["features"])

    def to_arviz(self) -> Any:
        """The fit with all of ArviZ's standard groups.

        `prior` has the variables of `posterior`. From two examples up, `observed_data` has each example's projection on
        the mean of the others as `features`, and `prior_predictive` and `posterior_predictive` replicate that.

        Returns:
            A `DataTree`.
        """
        return xr.DataTree.from_dict(self.all_groups)

    @property
    def all_groups(self) -> dict[str, xr.Dataset]:
        """`groups`, with the evidence, the sensitivity, the prior and its replicates."""
        if self.priors is None:
            return dict(self.groups)
        return {**self.groups, **self._sensitivity_groups, **self._prior_groups} | (
            {} if self.quick else {"evidence": self.evidence}
        )

    @cached_property
    def _sensitivity_groups(self) -> dict[str, xr.Dataset]:
        """The group `sensitivity`, where the count is one that the shipped model inferred in full."""
        if "sensitivity" in self.groups:
            return {"sensitivity": self.groups["sensitivity"]}
        if self.quick or self.model is not region_model or not self.count_is_informed:
            return {}
        with computing():
            return {"sensitivity": tabulate_sensitivity(self.observations, self._quadrature, self.count)}

    @cached_property
    def _prior_groups(self) -> dict[str, xr.Dataset]:
        """The same model is sampled without data, so that the prior heeds the factors of a user's model."""
        if "prior" in self.groups:
            return {name: self.groups[name] for name in ("prior", "prior_predictive") if name in self.groups}
        generator, names = np.random.default_rng([self.seed, 5]), self.observations.distinct_names
        with computing():
            target = sampler.create_target(self.target.model, DesignSums(self.sites, uses_data=False), self.count)
            chains = sampler.sample_chains(target, self.posterior.sizes["chain"], PRIOR_DRAWS, generator)
            prior = sampler.build_groups(self.sites.lattice, chains)["posterior"].drop_vars("log_evidence")
            return {"prior": prior, **build_predictive_groups(self.sites, chains, names, generator, given_data=False)}

    @cached_property
    def _quadrature(self) -> Quadrature:
        return Quadrature.from_priors(self.sums, self.sites.priors)

    @cached_property
    def _log_count_prior(self) -> np.ndarray:
        lattice = self.sites.lattice
        if self.count:
            return np.where(np.arange(1, lattice.max_count + 1) == self.count, 0, -np.inf)
        return compute_log_count_prior(self.sites.priors, lattice)

    @cached_property
    def _evidence(self) -> xr.Dataset:
        if "evidence" in self.groups:
            return self.groups["evidence"]
        generator = np.random.default_rng([self.seed, 6])
        with computing():
            evidence = self._quadrature.split_by_count()
            sizes = self._quadrature.sample_region_sizes(evidence["count"].values.repeat(SIZE_DRAWS), generator)
            log_prior = compute_log_count_prior(self.sites.priors, self.sites.lattice)
            layout, error = sampler.estimate_log_marginal_likelihood(self.target, generator)
            texture = Texture.of(self.observations, self.observations.distinct, self.sites.priors).log_evidence
        log_evidence = evidence["log_evidence"]
        return evidence.assign(
            log_bayes_factor=log_evidence - log_evidence.max(),
            region_size=("count", sizes.reshape(-1, SIZE_DRAWS).mean(axis=1)),
            log_prior=("count", log_prior),
            probability=("count", special.softmax(log_evidence.values + log_prior)),
        ).assign_attrs(log_marginal_likelihood=layout + texture, marginal_error=error, texture=texture)

    def need_two_examples(self) -> None:
        """Refuse a fit from which no example can be left out."""
        if len(self.observations.distinct) < 2:
            raise InputError("WAIC and leave-one-out are undefined for one image, or copies of one")

    def __repr__(self) -> str:
        low, median, high = np.quantile(self.posterior["count"], [0.05, 0.5, 0.95], method="lower").tolist()
        label = "" if self.observations.label is None else f" of {self.observations.label!r}"
        examples = f"{len(self.observations.names)} example{'s' * (len(self.observations.names) > 1)}"
        notes = "".join(f"; {note}" for note in self.cautions)
        regions = f"{median} region{'s' * (median > 1)} (90%: {low} to {high})"
        if not (self.count_is_informed or self.count):
            regions = f"{len(self.inferred_design)} regions by the prior alone"
        return f"<Fit{label}: {regions} from {examples}, {self.state}{notes}>"
