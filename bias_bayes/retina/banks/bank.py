"""What the retina needs of its detectors, and the banks that this process knows by name."""

import hashlib
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from jaxtyping import Array, Float, UInt8
from pydantic import Field, ValidationError

from bias_bayes.data import Picture
from bias_bayes.data.settings import Settings
from bias_bayes.errors import InputError
from bias_bayes.retina.canvas import Shown

Basis = tuple[tuple[Annotated[float, Field(gt=-1e6, lt=1e6)], ...], ...]
MAX_DETECTORS = 200  # the background's covariance takes memory by their square
MAX_RADIUS = 72  # pixels; a frame with this much around it still fits a sheet
# The share that counts of the log densities of a proposed box's size and shape. Users box clear and typical objects,
# which vary less than those that they want found.
GEOMETRY_RATE = 0.25
_BANKS: dict[str, type["Bank"]] = {}


class Hypotheses(NamedTuple):
    """The boxes in which a picture may hold the object, and each one's log prior odds."""

    boxes: Float[np.ndarray, "boxes 4"]
    log_priors: Float[np.ndarray, " boxes"]


class Bank(Settings):
    """A set of detectors. A subclass gives `name` a default, lists its `detectors`, and defines `maps` or `planes`.

    Its fields are its settings, which `views.json` records. Defining the class makes the name known to this process;
    a file can only pick among the known names, so loading one imports nothing.

    Attributes:
        object_size: The root of the box's area, in pixels, at which a retina sees objects unless told otherwise.
        rings: Likewise its rings of fields, each as radius and size in those pixels.
        margin: The cells around the box in which regions may lie too.
        across: A search without sizes starts from objects of which this many fit across the image.
    """

    name: str
    object_size: ClassVar[int] = 64
    rings: ClassVar[tuple[tuple[float, int], ...]] = ((0, 4), (5, 4), (12, 8))
    margin: ClassVar[int] = 2
    across: ClassVar[int] = 12

    @property
    @abstractmethod
    def detectors(self) -> tuple[str, ...]:
        """The names of a field's features, in order."""

    @property
    def radius(self) -> int:
        """How many pixels beyond a field `maps` looks."""
        return 1

    @property
    def is_colour(self) -> np.ndarray:
        """Which detectors a grey image lacks."""
        return np.zeros(len(self.detectors), bool)

    @property
    def mirrored_detectors(self) -> np.ndarray | None:
        """For each detector, the one that gives its response on the mirrored image, if all have one.

        A search both ways then mirrors the views, which is cheaper than mirroring the images.
        """
        return None

    @property
    def turned_detectors(self) -> np.ndarray | None:
        """(turns, detectors): the like for the image turned anticlockwise, by evenly spaced angles that start at 0.

        Only a bank that has both can learn and find turned objects.
        """
        return None

    @property
    def turns(self) -> int:
        """At how many turns an object can be searched for."""
        return 1 if self.turned_detectors is None or self.mirrored_detectors is None else len(self.turned_detectors)

    @property
    def is_tuned(self) -> bool:
        """Whether `adapted` makes the detectors vary far more on the object than on the background.

        Alignment then measures them by their spread on the examples, and the report warns that held-out scores
        are optimistic.
        """
        return False

    @property
    def head_start(self) -> float:
        """In nats, for `auto`: the log odds that the adapted bank suits its examples, before any held-out search."""
        return 0.0

    @property
    def outlines(self) -> bool:
        """Whether one cell's features tell the object from its surroundings. Boxes are then drawn around such cells."""
        return False

    def maps(
        self, pixels: UInt8[Array, "height width 3"], sizes: tuple[int, ...]
    ) -> Float[Array, "sizes detectors rows columns"]:
        """For a bank of filters: the features of a field of each size, centred on each cell of 4 × 4 pixels.

        It is jitted, and runs at every scale.

        Args:
            pixels: RGB that holds the root of brightness. Both sides are multiples of 4.
            sizes: The fields' sides, in pixels.

        Returns:
            One map for each size and detector. Values within `radius` pixels of the edge are ignored.
        """
        raise NotImplementedError

    def planes(self, picture: Picture, box: np.ndarray, zoom: float) -> Float[np.ndarray, "rows columns detectors"]:
        """For features that are expensive to compute and change little with scale, such as a network's.

        It runs once for all scales within a factor of 2.8, and a field keeps the mean over its square.

        Args:
            picture: The image.
            box: x0, y0, x1, y1 of the part to cover, in its pixels.
            zoom: At this many times the picture's scale, the smallest object has the retina's `object_size`.

        Returns:
            A grid of any resolution that covers `box`.
        """
        raise NotImplementedError

    def hypotheses(self, picture: Picture) -> Hypotheses:
        """For a bank with `planes` that also knows where objects may be. A search then scores these boxes alone.

        Args:
            picture: The image.

        Returns:
            The boxes as x0, y0, x1, y1 in its pixels, and their priors in nats.
        """
        raise NotImplementedError

    def adapted(self, objects: Iterable[tuple[Shown, np.ndarray]], scenes: Iterable[Shown]) -> Self:
        """Learn the bank's settings from a fit's images. By default it learns nothing.

        Args:
            objects: For each example, the arguments of `planes` and its object's box x0, y0, x1, y1 in pixels.
            scenes: For each background image, the arguments of `planes`.

        Returns:
            The bank to fit with. What it has learned must be in its fields.
        """
        return self

    def prepare(self) -> None:
        """Load what the bank needs, or raise an `InputError`. It is called before each fit's and search's work."""

    @property
    def has_planes(self) -> bool:
        """Whether the bank defines `planes`, and not `maps`."""
        return type(self).planes is not Bank.planes

    @property
    def has_tuned_planes(self) -> bool:
        """Whether its planes light up all over the object, as a network's tuned tokens do."""
        return self.has_planes and self.is_tuned

    @property
    def has_hypotheses(self) -> bool:
        """Whether the bank defines `hypotheses`."""
        return type(self).hypotheses is not Bank.hypotheses

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        name = cls.model_fields["name"].default
        if not isinstance(name, str):
            return
        if (cls.maps is Bank.maps) == (cls.planes is Bank.planes):
            raise TypeError(f"{cls.__name__} must define either maps or planes")
        # A notebook's cell may define its class again.
        known = _BANKS.get(name, cls)
        if (known.__module__, known.__qualname__) != (cls.__module__, cls.__qualname__):
            raise TypeError(f"{cls.__name__} needs a name of its own: {name!r} is taken by {known.__name__}")
        _BANKS[name] = cls

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        """A long setting, such as a basis, shows as its hash."""
        for name, value in super().__repr_args__():
            text = repr(value)
            yield name, value if len(text) < 200 else f"#{hashlib.sha256(text.encode()).hexdigest()[:16]}"


def as_bank(given: Any) -> Bank:
    """A bank from its stored settings, or from its name, as in "gabor" or "pca-gradient:patch=11,dimension=25"."""
    if isinstance(given, Bank):
        return _checked(given)
    if isinstance(given, str):
        name, _, rest = given.partition(":")
        pairs = (setting.partition("=") for setting in rest.split(",") if setting)
        try:
            return as_bank({key.strip(): value.strip() for key, _, value in pairs} | {"name": name})
        except ValidationError as error:
            first = error.errors()[0]
            settings = ", ".join(key for key in _BANKS[name].model_fields if key != "name")
            cause = f"no such setting; it has {settings}" if first["type"] == "extra_forbidden" else first["msg"]
            where = "".join(f"{key}: " for key in first["loc"][:1])
            raise InputError(f"bank {given!r}: {where}{cause.removeprefix('Value error, ')}") from error
    if not isinstance(given, Mapping):
        raise InputError(f"a bank is a name or an instance of Bank, not {given!r:.80}")
    name = given.get("name", "gabor")
    if not (isinstance(name, str) and name in _BANKS):
        raise InputError(
            f"no detector bank is named {name!r:.80}; there are {', '.join(sorted(_BANKS))}. "
            "For a bank of your own, first import the module that defines it"
        )
    return _checked(_BANKS[name].model_validate(given))


def _checked(bank: Bank) -> Bank:
    """What a bank of the user's own may have got wrong."""
    if bank.name not in _BANKS:
        raise InputError(f"{type(bank).__name__} must give its field `name` a default, and keep it")
    try:
        hash(bank)
    except TypeError as error:
        raise InputError(f"the settings of the bank {bank.name!r} must be hashable: use tuples ({error})") from error
    if not 1 <= len(set(bank.detectors)) == len(bank.detectors) <= MAX_DETECTORS:
        raise InputError(f"the bank {bank.name!r} needs 1 to {MAX_DETECTORS} detectors, of distinct names")
    if not 1 <= bank.radius <= MAX_RADIUS:
        raise InputError(f"the bank {bank.name!r} needs a radius of 1 to {MAX_RADIUS} pixels, not {bank.radius}")
    return bank


def as_basis(vectors: np.ndarray) -> Basis:
    """Rows as a setting: rounded, so that they are short in a file, and each with its largest entry positive."""
    largest = np.take_along_axis(vectors, np.abs(vectors).argmax(axis=1)[:, None], axis=1)
    digits = 4 - int(np.floor(np.log10(np.abs(largest).max())))
    return tuple(map(tuple, (vectors * np.sign(largest)).astype(float).round(digits).tolist()))


def check_basis(basis: Basis | None, rows: int, columns: int) -> None:
    """For validators: a basis, if given, must have this shape."""
    if basis is not None and [len(row) for row in basis] != [columns] * rows:
        raise ValueError(f"the basis must have {rows} rows of {columns} numbers")
