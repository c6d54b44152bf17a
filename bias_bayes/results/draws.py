"""A posterior's draws, and the regions that stand for them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bias_bayes.errors import InputError
from bias_bayes.inference import Priors
from bias_bayes.inference.density import Model, region_model
from bias_bayes.inference.lattice import Lattice
from bias_bayes.inference.sampler import LABELS, create_target, get_labels
from bias_bayes.inference.sites import Sites
from bias_bayes.inference.sums import DesignSums
from bias_bayes.inference.target import Target
from bias_bayes.results import partitions
from bias_bayes.results.designs import build_field_posterior
from bias_bayes.retina import Frame
from bias_bayes.runtime.process import computing
from bias_bayes.sites.discovery import InferredBoxes
from bias_bayes.sites.observations import Observations
from bias_bayes.views.designs import Design
from bias_bayes.views.retinas import Retinas

AVERAGED_DRAWS = 20  # the designs of `average_design`


@dataclass(frozen=True, eq=False, repr=False)
class Draws:
    """The draws of a `Fit`, with what they were drawn from.

    Attributes:
        observations: The examples as the retina saw them, with their inferred poses.
        groups: The datasets of the draws. `to_arviz` adds those that are derived from them.
        priors: The priors; None for a fit of release 0.3 or earlier, whose model was another.
        seed: The seed of all that is random.
        count: The fixed number of regions, if any.
        quick: Whether this is one short chain.
        given: A teacher's regions, if any.
        inferred_boxes: Each image's box and its confidence, if the fit was given none.
        model: The NumPyro function; None if a fit of your own model was loaded without it.
        earlier_priors: The priors that a fit of release 0.3 or earlier stored, as data.
    """

    observations: Observations
    groups: Mapping[str, xr.Dataset]
    priors: Priors | None
    seed: int
    count: int | None = None
    quick: bool = False
    given: Design | None = None
    inferred_boxes: InferredBoxes | None = None
    model: Model | None = region_model
    earlier_priors: Mapping[str, Any] | None = None

    @property
    def posterior(self) -> xr.Dataset:
        """By chain and draw: `count`, `region_size`, `log_evidence`, `background_share` and the model's own sites.

        Sizes are shares of the frame with its margin. `observations.frame.extent` converts them to object sizes.
        """
        return self.groups["posterior"]

    @property
    def count_probabilities(self) -> xr.DataArray:
        """The share of draws with each count."""
        shares = np.bincount(self.posterior["count"].values.ravel())[1:] / self.posterior["count"].size
        return xr.DataArray(shares, {"count": np.arange(1, len(shares) + 1)}, name="probability")

    @property
    def relevance(self) -> xr.DataArray:
        """By ring, the posterior median of λ: the covariance of a field's mean over that between examples."""
        return self.posterior["relevance"].median(("chain", "draw"))

    @cached_property
    @computing()
    def sites(self) -> Sites:
        """The model's data."""
        if self.priors is None:
            raise InputError(
                "this fit was made by release 0.3 or earlier, under another model; "
                "fit.refit() samples today's model from its stored sites"
            )
        return Sites.from_observations(self.observations, self.priors)

    @computing()
    def design(self, *, count: int | None = None, draw: tuple[int, int] | None = None) -> Design:
        """The regions behind the views: by default the representative design, or the teacher's if given.

        That is the best design of the posterior's median count: the one with the greatest sum of its log weight and
        its filter's response to the examples. If the examples share no layout, the count is the prior's median.

        Args:
            count: Give the best design of this many regions.
            draw: Give the design of this chain and draw.

        Returns:
            The regions.
        """
        if draw is not None:
            partition, shape = self.groups["partition"], self.posterior["count"].shape
            is_valid = len(draw) == 2 and all(0 <= index < length for index, length in zip(draw, shape, strict=False))
            if count is not None or not is_valid:
                raise InputError(f"give a count, or a (chain, draw) below {shape}, not {count=} and {draw=}")
            return Design.from_labels(*(partition[name].values[*draw] for name in LABELS if name in partition))
        if count is None:
            return self.inferred_design if self.given is None else self.given
        check_count(count, self.observations.frame)
        return Design.from_labels(*self._find_best_labels(count))

    @cached_property
    def inferred_design(self) -> Design:
        """The representative design, whether or not a teacher gave the views."""
        group = self.groups["design"]
        return Design.from_labels(*(group[name].values for name in LABELS if name in group))

    @property
    def average_design(self) -> Design:
        """The representative regions, with filters that are the mean over 20 draws' designs."""
        shape = self.posterior["count"].shape
        draws = np.unravel_index(np.linspace(0, np.prod(shape) - 1, AVERAGED_DRAWS).astype(int), shape)
        return replace(
            self.inferred_design, alternatives=tuple(self.design(draw=draw) for draw in zip(*draws, strict=True))
        )

    @computing()
    def get_field_posterior(self, design: Design | None = None) -> xr.Dataset:
        """The Normal-inverse-Wishart posterior of each field, at the posterior median of the relevance.

        A field's covariance is Σ ~ InverseWishart(`dof`, `scale_matrix`), and its mean is θ ~ N(`mean`, Σ /
        `mean_precision`). Both are of the sum of its whitened sites over the root of their number.

        Args:
            design: By default that of the views.

        Returns:
            By view and field: those four, the `site_count`, and the bounding `rectangle` in sites. Field 0 is the
            region, and three rings of eight follow, each in row-major order. An empty field is NaN. `frame_mean` is
            the examples' mean over the frame, which was subtracted from each site.
        """
        design, retina = self.design() if design is None else design, self.observations.retina
        channels = np.array([f"{detector}, {size} px" for size in retina.sizes for detector in retina.bank.detectors])
        channels = channels[self.observations.seen].tolist()
        posterior = build_field_posterior(self.get_retinas(design), len(design), self.relevance.values, channels)
        return posterior.assign(frame_mean=("channel", self.sites.frame_means.mean(axis=0)))

    def get_retinas(self, design: Design) -> Retinas:
        """Return the fields of `design`, with their statistics in the examples."""
        return Retinas.from_design(design, self.sites, self.observations.distinct)

    def regions(self, *, probability: float = 0.9) -> xr.Dataset:
        """The representative regions, with credible intervals from the region of the matching tile in each draw.

        Args:
            probability: The mass of each interval.

        Returns:
            By quantile and region, `x` and `y` in object sizes from the centre, and `size` as a share of the object's
            size. `presence` is the share of draws that have a match, and `membership` how often each site is in it.
        """
        if not 0 < probability < 1:
            raise InputError(f"probability must lie between 0 and 1, not at {probability}")
        frame, found = self.observations.frame, self._matches
        levels = [(1 - probability) / 2, 0.5, (1 + probability) / 2]
        drawn = {"x": found.centre[..., 0], "y": found.centre[..., 1], "size": found.size * frame.extent}
        variables: dict[str, Any] = {
            name: (("quantile", "region"), pd.DataFrame(values).quantile(levels).to_numpy())
            for name, values in drawn.items()
        }
        variables["presence"] = "region", np.isfinite(found.size).mean(axis=0)
        variables["membership"] = ("region", "row", "column"), found.membership.reshape(-1, *frame.shape)
        return xr.Dataset(variables, {"quantile": levels, "region": np.arange(len(found.membership))})

    def coassignment(self) -> xr.DataArray:
        """The chance that two sites share a region. With itself, a site's chance of not being background."""
        together = partitions.coassignment(self._labels).reshape(self.observations.frame.shape * 2)
        return xr.DataArray(together, dims=("row", "column", "other_row", "other_column"), name="coassignment")

    @cached_property
    def sums(self) -> DesignSums:
        """The shipped model's sums over designs. One example can't show what varies, so it leaves them to the prior."""
        return DesignSums(self.sites, uses_data=len(self.sites) > 1)

    @cached_property
    def target(self) -> Target:
        """The posterior density that the chains sample."""
        sums = self.sums
        if self.model is None:
            raise InputError("this needs the fit's own model, which a file doesn't hold; give it to load as model=")
        return create_target(self.model, sums, self.count)

    @cached_property
    def _data_sums(self) -> DesignSums:
        """The target's sums, with the data even of one example."""
        sums = self.sums if self.model is None else self.target.sums
        return sums if sums.uses_data else replace(sums, uses_data=True)

    def _find_best_labels(self, count: int) -> np.ndarray:
        """Return the `LABELS` of the best design of `count` regions, at the posterior medians."""
        sums = self._data_sums
        size_scale = float(self.posterior.get("size_scale", xr.DataArray(self.sites.priors.size_median)).median())
        relevance = np.exp(np.log(self.relevance.values / sums.ring_ratios).mean())
        return get_labels(sums.lattice, sums.find_best_design(count, relevance, size_scale)[None])[:, 0]

    @cached_property
    def _labels(self) -> np.ndarray:
        labels = self.groups["partition"]["labels"].values
        return partitions.thin_draws(labels.reshape(-1, labels.shape[-1]))

    @cached_property
    def _matches(self) -> partitions.Matches:
        design, locations = self.inferred_design, self.observations.frame.locations
        partition = self.groups["partition"]
        tile_labels = partitions.thin_draws(np.concatenate(partition.get("tile_labels", partition["labels"]).values))
        tiles = design.members if design.owners is None else design.owners == np.arange(len(design))[:, None]
        return partitions.match(tiles, tile_labels, self._labels, locations)

    def __getstate__(self) -> dict[str, Any]:
        """Without the large tables, which a worker can rebuild."""
        return {
            name: value
            for name, value in vars(self).items()
            if name not in ("sums", "target", "_data_sums", "_quadrature")
        }


def check_count(count: int, frame: Frame) -> None:
    """Refuse a number of regions that the frame can't hold."""
    max_count = Lattice.from_shape(frame.shape, frame.margin).max_count
    if not (isinstance(count, Integral) and 1 <= count <= max_count):
        raise InputError(f"count must lie between 1 and {max_count} for this object's frame, not at {count}")
