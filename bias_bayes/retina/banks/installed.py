"""The banks that `auto` chooses among."""

from contextlib import suppress

from bias_bayes.errors import InputError
from bias_bayes.retina.banks.bank import Bank, as_bank

PRETRAINED = ("owlvit", "dinov2")


def installed_banks() -> list[Bank]:
    """The first pretrained bank whose packages and weights can be loaded, if any, and then the default."""
    for bank in map(as_bank, PRETRAINED):
        with suppress(InputError):
            bank.prepare()
            return [bank, as_bank("gabor")]
    return [as_bank("gabor")]
