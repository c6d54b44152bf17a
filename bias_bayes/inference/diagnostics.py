"""Whether the chains can be trusted."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

WATCHED = ("count", "region_size", "log_evidence")  # none depends on the regions' labels
MAX_R_HAT, MIN_ESS, MAX_DIVERGING = 1.05, 200, 0.01
MAX_DRIFT = 3  # between the means of a chain's halves, in standard deviations of its later half


@dataclass(frozen=True)
class Diagnostics:
    """Whether the chains have converged.

    Attributes:
        r_hat: The rank-normalized R-hat of each quantity; NaN for one that never changed, and for a single chain.
        ess: Its bulk effective sample size.
        diverging: The share of draws that diverged.
        chains: How many chains ran.
        stuck: How many changed neither the regions' size nor the log evidence.
        drifting: How many were still moving one way, so that their halves barely overlap.
    """

    r_hat: dict[str, float]
    ess: dict[str, float]
    diverging: float
    chains: int
    stuck: int = 0
    drifting: int = 0

    @classmethod
    def of(cls, posterior: xr.Dataset, diverging: np.ndarray) -> "Diagnostics":
        """From the draws of `WATCHED` and the sampler's divergences, each by chain and draw."""
        r_hat, ess = dict.fromkeys(WATCHED, np.nan), dict.fromkeys(WATCHED, np.nan)
        varying = [name for name in WATCHED if posterior[name].max() > posterior[name].min()]
        if varying and posterior.sizes["chain"] > 1 and posterior.sizes["draw"] >= 8:
            import arviz as az

            values = posterior[varying].astype(float)
            with np.errstate(divide="ignore", invalid="ignore"):
                found = az.rhat(values), az.ess(values)
            for table, result in zip((r_hat, ess), found, strict=True):
                table.update({name: float(result[name]) for name in varying})
        chains, stuck, drifting = posterior.sizes["chain"], 0, 0
        if posterior.sizes["draw"] >= 16:
            traces = np.array([posterior[name].values for name in ("region_size", "log_evidence")], float)
            is_stuck = (np.ptp(traces, axis=2) < 1e-9).all(axis=0)
            early, late = np.array_split(traces, 2, axis=2)
            moved = np.abs(early.mean(axis=2) - late.mean(axis=2)) > MAX_DRIFT * late.std(axis=2)
            stuck, drifting = int(is_stuck.sum()), int((moved & (late.std(axis=2) > 1e-9)).any(axis=0).sum())
        return cls(r_hat, ess, float(np.mean(diverging)), chains, stuck, drifting)

    @property
    def faults(self) -> tuple[str, ...]:
        """What is plainly wrong, as short clauses. These need no second chain, so a quick fit has them too."""
        faults = [f"{self.diverging:.0%} of the draws diverged"] * (self.diverging >= MAX_DIVERGING)
        for number, state in ((self.stuck, "never moved, and may be stuck"), (self.drifting, "had not yet settled")):
            faults += [f"{'the chain' if self.chains == 1 else f'{number} of the chains'} {state}"] * (number > 0)
        return tuple(faults)

    def meets(self, r_hat: float, ess: float) -> bool:
        """A quantity that never changed passes, as a fixed count must, so long as another one did."""
        within = not any(value > r_hat for value in self.r_hat.values()) and not any(v < ess for v in self.ess.values())
        return within and self._is_diagnosable

    @property
    def converged(self) -> bool:
        """Whether R-hat is at most 1.05, the effective sample size at least 200, and divergences are under 1%."""
        return self.meets(MAX_R_HAT, MIN_ESS) and self.diverging < MAX_DIVERGING

    @property
    def verdict(self) -> str:
        """One sentence or two, with the remedy."""
        if self.diverging >= MAX_DIVERGING:
            return f"Not converged: {self.diverging:.0%} of the draws diverged. Use priors nearer to the defaults."
        if not self._is_diagnosable:
            remedy = "that takes two or more chains that move. Fit without quick, with the default chains."
            return "".join(f"{fault.capitalize()}. " for fault in self.faults) + f"Not diagnosable: {remedy}"
        worst, least = np.nanmax(list(self.r_hat.values())), np.nanmin(list(self.ess.values()))
        figures = f"R-hat is at most {worst:.3f} and the effective sample size at least {least:.0f}"
        if not self.converged:
            return f"Not converged: {figures}, against {MAX_R_HAT} and {MIN_ESS}. Fit again with more draws."
        constant = " and ".join(name.replace("_", " ") for name, value in self.r_hat.items() if np.isnan(value))
        return f"Converged: {figures}." + (
            f" The {constant} never changed, which is not diagnosable." if constant else ""
        )

    @property
    def _is_diagnosable(self) -> bool:
        return bool(np.isfinite(list(self.r_hat.values())).any())

    def __str__(self) -> str:
        return self.verdict
