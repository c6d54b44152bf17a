"""What a fit found, in words, for the terminal and the page alike."""

import numpy as np
import xarray as xr

from bias_bayes.results.summary import Summary
from bias_bayes.sites.discovery import InferredBoxes

BARS, BAR_LENGTH = 12, 40
FOUND_SHARE = 0.8  # of the examples, that must be found when left out for a fit to need no advice
NEAR_RANK = 10  # an example of this rank or better was located, even if it didn't pass the threshold


def count(fit: Summary) -> str:
    """The count with its interval, and the regions' size."""
    low, median, high = np.quantile(fit.posterior["count"], [0.05, 0.5, 0.95], method="lower").tolist()
    if not (fit.count_is_informed or fit.count):
        cause = "One example can't show" if len(fit.sites) == 1 else "Examples that share no layout can't show"
        return f"{cause} how many regions the object needs, so the count of {len(fit.inferred_design)} is the prior's."
    spread = "fixed" if fit.count else f"90% interval {low} to {high}"
    images, size = len(fit.observations.names), float(fit.posterior["region_size"].median())
    return (
        f"{median} region{'s' * (median > 1)} ({spread}) from {images} example{'s' * (images > 1)}. "
        f"A region's side is {size * fit.observations.frame.extent:.0%} of the object's size on average."
    )


def count_bars(fit: Summary) -> str:
    """The posterior over the count as a histogram in text."""
    counts = fit.posterior["count"].values.ravel()
    first, last = int(counts.min()), int(counts.max())
    width = -(-(last - first + 1) // BARS)
    shares = np.bincount((counts - first) // width) / len(counts)
    lines = ["  regions  probability"]
    for index, share in enumerate(shares):
        low = first + index * width
        name = f"{low}-{low + width - 1}" if width > 1 else str(low)
        lines.append(f"{name:>9}  {share:.3f}  {'#' * round(BAR_LENGTH * share / shares.max())}".rstrip())
    return "\n".join(lines)


def turns(fit: Summary) -> str:
    """For a fit of a turned object: how its examples lie, and what that means for the search."""
    seen = fit.observations
    return (
        f"The object is searched for at {seen.retina.bank.turns} turns, which takes longer. "
        f"Turned examples: {sum(pose.turn != 0 for pose in seen.poses)} of {len(seen.poses)}."
    )


def agreement(fit: Summary) -> str:
    """Whether the examples share a layout, and what to do if not."""
    found, images = fit.agreement, len(fit.sites)
    if not found.shared:
        return (
            "The images share no layout, so the views rest mostly on texture and colour. "
            "Check that each box holds the same kind of object, seen from the same side."
        )
    if images == 1:
        return "One image can't show what its category has in common, so it sets only where the regions lie."
    return (
        f"The chance that the images share a layout is {found.probability:.0%}. "
        f"About {found.share:.0%} of a field's variance is common to all of them."
    )


def passes_check(check: xr.Dataset) -> bool:
    """Whether `Fit.self_check` found enough of the examples."""
    return bool(check["passed"].mean() >= FOUND_SHARE)


def self_check(check: xr.Dataset, fit: Summary) -> str:
    """How many examples were found when each was left out, and if too few, what to try."""
    passed, total = check["passed"].values, check.sizes["image"]
    summary = f"Self-check: views fitted without an example found {passed.sum()} of {total}."
    if passes_check(check):
        return summary
    missed = [shortened(name) for name in check["image"].values[~passed]]
    summary += f" Missed: {', '.join(missed[:5])}{', ...' * (len(missed) > 5)}."
    advice = ["more examples", "boxes that are tight and drawn alike"]
    if not fit.observations.retina.bank.has_tuned_planes:
        advice.insert(0, "pretrained detectors (--bank auto)")
    if near := int((check["rank"].values[~passed] <= NEAR_RANK).sum()):
        summary += f" Of those, {near} came among the best places but below the threshold."
        advice.append("a higher --false-alarms in detect")
    return f"{summary} Try {', '.join(advice[:-1])}, or {advice[-1]}."


def cautions(fit: Summary) -> str:
    """`fit.cautions` as a sentence, or nothing."""
    return f"Caution: {'; '.join(fit.cautions)}." if fit.cautions else ""


def bank(scores: dict[str, float]) -> str:
    """Which bank was chosen, from each one's held-out score."""
    ranked = sorted(scores, key=lambda name: -scores[name])
    listed = ", ".join(f"{name} {scores[name]:.3g}" for name in ranked)
    return f"Chose the bank {ranked[0]}. Held-out scores in nats, with each bank's head start: {listed}."


def boxes(found: InferredBoxes) -> str:
    """What the search for boxes found."""
    if found.basis == "single":
        return "One image has nothing to be compared with, so it is taken whole."
    if found.basis == "tight":
        return "What the images have in common fills them, so each is taken whole."
    if found.basis == "loose":
        return (
            "No clear pattern is common to the images, so each is taken whole, or its middle under --sizes. If the "
            "object is a small part of them, give more images or its --sizes, or draw boxes."
        )
    left = int((~found.used).sum())
    others = f" The other {f'{left} seem' if left > 1 else 'seems'} to lack it, and went unused." if left else ""
    if doubtful := int((found.confidence[found.used] < 0.5).sum()):
        others += f" Look at the {f'{doubtful} boxes' if doubtful > 1 else 'box'} used with a confidence under 50%."
    return (
        f"Found the object in {len(found) - left} of {len(found)} images, with a median confidence of "
        f"{np.median(found.confidence[found.used]):.0%}.{others}"
    )


def box_table(found: InferredBoxes) -> str:
    """The rows of `found.shown`, for a terminal."""
    lines = ["     x0     y0     x1     y1  confidence  image"]
    for row in found.shown:
        corners = "".join(f"{value:7.0f}" for value in found.boxes[row]) if found.used[row] else f"{'not found':>28}"
        sure = f"{found.confidence[row]:.2f}" if np.isfinite(found.confidence[row]) else "-"
        lines.append(f"{corners}{sure:>12}  {shortened(found.names[row], 60)}")
    if len(found) > len(found.shown):
        lines.append(f"These are the {len(found.shown)} least certain of {len(found)}.")
    return "\n".join(lines)


def shortened(name: str, length: int = 28) -> str:
    """A user's name for something, cut to its end, which is where paths differ."""
    name = "".join(letter if letter.isprintable() else "?" for letter in name)
    return name if len(name) <= length else f"…{name[1 - length :]}"
