"""Every prior of the model."""

import inspect
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Annotated, Any, Literal

import jax
import numpy as np
import numpyro.distributions as dist
from pydantic import PlainSerializer, PlainValidator

from bias_bayes.errors import InputError
from bias_bayes.inference.lattice import RING_COUNT

_STATIC = {"static": True}


def _recorded(value: Any) -> Any:
    """A distribution as data: its family's name and the arguments that build it."""
    if not isinstance(value, dist.Distribution):
        return None if value is None else float(value)
    family = type(value)
    if getattr(dist, family.__name__, None) is not family:
        raise TypeError(f"{family.__name__} is not one of NumPyro's distributions")
    names = [name for name in inspect.signature(family.__init__).parameters if name not in ("self", "validate_args")]
    return {"family": family.__name__, **{name: _recorded(getattr(value, name)) for name in names}}


def _rebuilt(record: Any) -> Any:
    """The inverse of `_recorded`. A record can only name a distribution of NumPyro."""
    if not isinstance(record, dict):
        return record
    family = getattr(dist, str(record.get("family")), None)
    if not (isinstance(family, type) and issubclass(family, dist.Distribution)):
        raise ValueError(f"{record.get('family')!r} is no distribution of NumPyro")
    return family(**{name: _rebuilt(value) for name, value in record.items() if name != "family"})


Prior = Annotated[dist.Distribution | None, PlainValidator(_rebuilt), PlainSerializer(_recorded)]


def _record_by_ring(value: Any) -> Any:
    return [*map(_recorded, value)] if isinstance(value, tuple) else _recorded(value)


def _rebuild_by_ring(record: Any) -> Any:
    return tuple(map(_rebuilt, record)) if isinstance(record, list | tuple) else _rebuilt(record)


RingPrior = Annotated[
    dist.Distribution | tuple[dist.Distribution, ...] | None,
    PlainValidator(_rebuild_by_ring),
    PlainSerializer(_record_by_ring),
]
# Posterior quadrature over a positive parameter uses these values, in steps of 1.4%.
QUADRATURE_VALUES = np.geomspace(1e-6, 1e6, 2000)
# The open range of each number that needs more than to be positive.
LIMITS = {
    "mean_count": (1, np.inf),
    "agreement_median": (0, 1),
    "tuned_agreement": (0, 1),
    "shift": (0, 0.85),
}


@jax.tree_util.register_dataclass
@dataclass(frozen=True, kw_only=True)
class Priors:
    """The model's priors. Changing a number compiles nothing anew.

    The three parameters that NUTS moves each take any scalar NumPyro distribution on positive numbers, which then
    replaces the two numbers listed with it. `analyses/inference/learn_priors.py` learns the defaults across categories.

    Example:
        `Priors(dof=300, relevance=dist.LogNormal(-2, 1), concentration=dist.HalfCauchy(5))`

    Attributes:
        partition: "dp" for a Dirichlet process, or "finite" for a finite mixture with a geometric prior on its count.
        concentration: The prior on the Dirichlet process's concentration. By default it is a Gamma distribution.
        concentration_shape: The shape of that Gamma distribution.
        concentration_rate: Its rate.
        mean_count: The mean of the finite mixture's prior on the count.
        size_scale: The prior on a region's typical side, as a fraction of the size of the frame with its margin.
            By default it is log-normal.
        size_median: The median of that log-normal distribution.
        size_spread: The standard deviation of its logarithm.
        size_variation: The standard deviation of the logarithm of each region's side about the size scale.
        relevance: The prior on λ, the covariance of a field's mean as a multiple of its covariance between examples.
            By default it is log-normal. It may be four distributions, one for each ring from the region outwards. The
            rings share one random factor, so these may differ only in scale.
        relevance_median: The median of that log-normal distribution.
        relevance_spread: The standard deviation of its logarithm.
        dof: ν, the number of examples that the inverse-Wishart prior on a field's covariance is worth: one number, or
            one for each ring.
        scale_matrix: Ψ, that prior's mean for a field of 8 × 8 sites: a matrix over the whitened channels that the
            examples have, or a number that multiplies the identity. Smaller fields scale it by their design effect.
            None pools the examples.
        agreement_median: The fraction of one example's filter that another example reproduces, before any is seen.
        tuned_agreement: The same for the scale of a filter whose detectors were tuned to the examples, as a network's
            are. It is set by hand, since one example can't show it and the priors are learned without a network.
        floor: The variance of noise that is independent between fields, as a fraction of an average channel's.
        example_floor: The same for one example's own noise, of which the mean of N examples keeps 1 / N.
        shift: The standard deviation of a part's shift between objects, in cells, beyond that of its fixations.
        covariance_weight: γ, the weight of a field's covariance Σ in its filter (I + γ Σ)⁻¹ θ.
        variance: The mean of the prior on the texture's covariance, as a multiple of the background's.
        texture_dof: The number of sites that this prior is worth.
        texture_rate: The fraction of the box's sites that counts as independent evidence on that covariance.
        texture_floor: The variance that is added to each channel there, as a fraction of an average channel's.
    """

    partition: Literal["dp", "finite"] = field(default="dp", metadata=_STATIC)
    concentration: Prior = None
    concentration_shape: float = 4.0
    concentration_rate: float = 0.47
    mean_count: float = 16.0
    size_scale: Prior = None
    size_median: float = 0.038
    size_spread: float = 0.48
    size_variation: float = 0.7
    relevance: RingPrior = None
    relevance_median: float = 0.079
    relevance_spread: float = 1.1
    dof: float | tuple[float, ...] = 300.0
    scale_matrix: float | tuple[tuple[float, ...], ...] | None = field(default=None, metadata=_STATIC)
    agreement_median: float = 0.1
    tuned_agreement: float = 0.6
    floor: float = 0.05
    example_floor: float = 0.6
    shift: float = 0.55
    covariance_weight: float = 2.0
    variance: float = 1.0
    texture_dof: float = 40.0
    texture_rate: float = 0.015
    texture_floor: float = 0.15

    def __post_init__(self) -> None:
        """Store sequences as tuples, so that priors are hashable."""
        for name in ("relevance", "dof", "scale_matrix"):
            object.__setattr__(self, name, _convert_to_tuples(getattr(self, name)))

    def distribution(self, name: Literal["concentration", "size_scale", "relevance"]) -> dist.Distribution:
        """The prior on one parameter.

        Args:
            name: The parameter.

        Returns:
            The distribution that was given for it, or else the default family with these priors' numbers. Of
            distributions by ring, it is that of ring 0.
        """
        if (given := getattr(self, name)) is not None:
            return given[0] if isinstance(given, tuple) else given
        if name == "concentration":
            return dist.Gamma(self.concentration_shape, self.concentration_rate)
        stem = name.removesuffix("_scale")
        return dist.LogNormal(jax.numpy.log(getattr(self, f"{stem}_median")), getattr(self, f"{stem}_spread"))

    @property
    def ring_dofs(self) -> np.ndarray:
        """`dof` for each ring."""
        return np.broadcast_to(np.array(self.dof, float), RING_COUNT)

    @property
    def ring_ratios(self) -> np.ndarray:
        """Each ring's relevance as a multiple of that of ring 0."""
        if not isinstance(self.relevance, tuple):
            return np.ones(RING_COUNT)
        medians = np.array([compute_quantiles(prior, 0.5) for prior in self.relevance])
        return medians / medians[0]

    def noise_floor(self, examples: int) -> float:
        """The noise that whitening must not amplify.

        Args:
            examples: How many examples the means are learned from.

        Returns:
            Its variance, as a share of an average channel's.
        """
        return self.floor + self.example_floor / examples

    def check(self) -> None:
        """Refuse what is no proper prior, or can't be saved.

        Raises:
            InputError: With the name of the prior and the cause.
        """
        if self.partition not in ("dp", "finite"):
            raise InputError(f"priors: partition is 'dp' or 'finite', not {self.partition!r}")
        for setting in fields(self)[1:]:
            name, value = setting.name, getattr(self, setting.name)
            if name == "scale_matrix":
                _check_scale_matrix(value)
                continue
            is_by_ring = name in ("relevance", "dof") and isinstance(value, tuple)
            if is_by_ring and (len(value) != RING_COUNT or any(item is None for item in value)):
                raise InputError(
                    f"priors: {name} needs one value, or one for each of {RING_COUNT} rings; got {value!r:.60}"
                )
            for item in value if is_by_ring else [value]:
                (_check_distribution if setting.default is None else _check_number)(name, item)
        if isinstance(self.relevance, tuple):
            spreads = np.diff(np.log([compute_quantiles(prior, [0.1, 0.5, 0.9]) for prior in self.relevance]))
            if not np.allclose(spreads, spreads[0], atol=0.05):
                raise InputError(
                    "priors: the rings share one random factor, so their relevance priors may differ only in scale"
                )


def compute_log_masses(prior: dist.Distribution) -> np.ndarray:
    """Return the log probability of each of `QUADRATURE_VALUES` under `prior`, which sums to 1."""
    with jax.enable_x64(False):
        log_densities = np.asarray(_compute_log_densities(prior, QUADRATURE_VALUES), float)
    log_masses = log_densities + np.log(QUADRATURE_VALUES)
    return log_masses - np.logaddexp.reduce(log_masses)


def compute_quantiles(prior: dist.Distribution, probabilities: Any) -> np.ndarray:
    """Return quantiles of `prior` by quadrature, since not every distribution has an inverse CDF."""
    masses = np.exp(compute_log_masses(prior))
    return np.exp(np.interp(probabilities, masses.cumsum() - masses / 2, np.log(QUADRATURE_VALUES)))


@jax.jit
def _compute_log_densities(prior: Any, values: jax.Array) -> jax.Array:
    return jax.numpy.where(prior.support(values), prior.log_prob(values), -np.inf)


def _convert_to_tuples(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    return tuple(map(_convert_to_tuples, value)) if isinstance(value, list | tuple) else value


def _check_number(name: str, value: Any) -> None:
    low, high = LIMITS.get(name, (0, np.inf))
    if not (isinstance(value, Real) and low < float(value) < high):
        raise InputError(f"priors: {name} must lie above {low} and below {high}, not at {value!r}")


def _check_scale_matrix(value: Any) -> None:
    if value is None:
        return
    try:
        matrix = np.atleast_2d(np.array(value, float))
        is_valid = matrix.ndim == 2 and np.allclose(matrix, matrix.T) and np.isfinite(np.linalg.cholesky(matrix)).all()
    except TypeError, ValueError:
        is_valid = False
    if not is_valid:
        raise InputError("priors: scale_matrix must be a positive number or a symmetric positive definite matrix")


def _check_distribution(name: str, prior: Any) -> None:
    if prior is None:
        return
    scalar = isinstance(prior, dist.Distribution) and not prior.shape() and not prior.is_discrete
    if not (scalar and getattr(prior.support, "lower_bound", -1) >= 0):
        raise InputError(f"priors: {name} must be a scalar NumPyro distribution on positive numbers, not {prior!r:.60}")
    try:
        _recorded(prior)
    except (AttributeError, TypeError) as error:
        raise InputError(
            f"priors: {name} can't be saved as data ({error}); sample it in a model of your own"
        ) from error
