"""The largest captioned sets that are taken. Each is checked before the work that it guards."""

from bias_bayes.errors import InputError

MAX_IMAGES = 20_000  # to segment
MAX_IMAGE_SEGMENTS = 5_000  # an image's segments are compared with each other
MAX_FEATURES = 100
MAX_WORDS = 1_000
MAX_PAIRS = 2_000_000  # of a segment and a word of its caption
MAX_PROBABILITIES = 50_000_000  # segments × words
MAX_COVARIANCES = 5_000_000  # words × features², so that the model's file is under its limit
MAX_MODEL_BYTES = 200_000_000


def check_count(source: object, count: int, limit: int, what: str) -> None:
    """Refuse a `count` of `what` that is over its `limit`."""
    if count > limit:
        raise InputError(f"{source}: {count:,} {what} are over the limit of {limit:,}")
