"""What the fits of several labels learn from each other."""

from collections.abc import Sequence
from dataclasses import replace

from bias_bayes.fitting.fit import Fit


def turned_alike(fits: Sequence[Fit]) -> list[Fit]:
    """Search for every label at every turn and both ways, if at least half of them were found to be turned.

    Labels of one data set are mostly photographed alike, and a few examples may all lie one way by chance.

    Args:
        fits: One for each label. Those whose bank can't turn don't count, and stay as they are. So does what
            `turned=False` or `both_ways=False` has ruled out.

    Returns:
        The fits in order, with the same examples' poses and the same posteriors.
    """
    able = [fit for fit in fits if fit.observations.retina.bank.turns > 1]
    if len(able) < 2 or 2 * sum(fit.observations.turned for fit in able) < len(able):
        return list(fits)

    def turned(fit: Fit) -> Fit:
        if fit not in able or fit.recipe is None or fit.recipe.turned is False:
            return fit
        both_ways = fit.recipe.both_ways is not False
        seen = replace(fit.observations, turned=True, both_ways=both_ways)
        recipe = replace(fit.recipe, turned=True, both_ways=both_ways)
        return replace(fit, observations=seen, recipe=recipe, stored_views=None)

    return [turned(fit) for fit in fits]
