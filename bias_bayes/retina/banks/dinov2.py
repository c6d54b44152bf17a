"""Pretrained detectors: the tokens of DINOv2-small (Oquab and others 2023), reduced to a category's directions."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
import scipy
from jaxtyping import Float
from pydantic import Field

from bias_bayes.data import Picture
from bias_bayes.errors import InputError
from bias_bayes.retina.banks.bank import Bank, Basis, as_basis, check_basis
from bias_bayes.retina.banks.dinov2_network import DINOV2, WIDTH
from bias_bayes.retina.banks.tokens import WINDOW, token_grid, windows
from bias_bayes.retina.canvas import Shown
from bias_bayes.runtime.threads import in_threads

MAX_TOKENS = 250_000  # of one picture: minutes of work
SMALL_OBJECT = 57  # pixels: enlarged further, an object would show the network only blur
MIN_SHARE = 0.35  # of `tokens`, which even the smallest object gets

Digest = Annotated[str, Field(pattern="^[0-9a-f]{16}$")]


class TokenBank(Bank):
    """What the banks on DINOv2's tokens share. A subclass says at which resolution the network sees a picture.

    Attributes:
        dimension: How many directions of the 384 are kept.
        basis: (dimension, 384). A fit learns it, unless it is given.
        weights: The start of the SHA-256 of the weights that the basis was learned with.
        ridge: Added to the scenes' covariance before whitening by it, as a share of its mean variance.
    """

    dimension: int = Field(default=16, ge=1, le=64)
    basis: Basis | None = None
    weights: Digest | None = None
    object_size: ClassVar[int] = 32
    rings: ClassVar[tuple[tuple[float, int], ...]] = ((0, 4), (8, 4))
    across: ClassVar[int] = 6
    ridge: ClassVar[float] = 0.1

    def model_post_init(self, context: object) -> None:
        check_basis(self.basis, self.dimension, WIDTH)

    @property
    def detectors(self) -> tuple[str, ...]:
        return tuple(f"direction {index + 1}" for index in range(self.dimension))

    @property
    def is_tuned(self) -> bool:
        return True

    def prepare(self) -> None:
        DINOV2.load(self.weights)

    def planes(self, picture: Picture, box: np.ndarray, zoom: float) -> Float[np.ndarray, "rows columns detectors"]:
        if self.basis is None:
            raise InputError(f"the bank {self.name!r} learns its basis in a fit; take the retina from the fit's views")
        self.prepare()
        return self._projected((picture, box, zoom), np.array(self.basis, np.float32).T)

    def adapted(self, objects: Iterable[tuple[Shown, np.ndarray]], scenes: Iterable[Shown]) -> Self:
        """The directions in which the objects' tokens lie farthest from the scenes' mean, for the scenes' spread.

        They are the leading generalized eigenvectors of the objects' second moment and the scenes' covariance.
        """
        if self.basis is not None:
            return self
        background = np.concatenate([tokens.reshape(-1, WIDTH) for tokens in in_threads(self._projected, scenes)])
        mean = background.mean(axis=0)
        background -= mean
        covariance, moment = (background.T @ background).astype(float) / len(background), np.zeros((WIDTH, WIDTH))
        for shown, box in objects:
            inside = _inside(self._projected(shown), shown[1], box) - mean
            moment += inside.T @ inside / len(inside)
        covariance += (self.ridge * covariance.diagonal().mean() + 1e-8) * np.eye(WIDTH)
        vectors = scipy.linalg.eigh(moment, covariance, subset_by_index=(WIDTH - self.dimension, WIDTH - 1))[1]
        return self.model_copy(update={"basis": as_basis(vectors.T[::-1]), "weights": DINOV2.load().digest})

    @abstractmethod
    def _projected(self, shown: Shown, matrix: np.ndarray | None = None) -> Float[np.ndarray, "rows columns any"]:
        """The tokens of what is shown, times any `matrix`."""


class Dinov2Bank(TokenBank):
    """Needs the extra `dinov2`. The weights come from the model hub, or from the folder in `BIAS_BAYES_DINOV2`.

    Attributes:
        dimension: How many directions of the 384 are kept.
        tokens: How many tokens across the smallest object searched for is. Time grows with its square, or faster.
        small: Objects under this many pixels get fewer tokens, unless their whole picture fits one of the network's
            windows. A fit sets it to 57, unless it is given.
        outline: Fit each box to the object's cells. Without it boxes keep nearly to the examples' shape.
        basis: (dimension, 384). A fit learns it, unless it is given.
        weights: The start of the SHA-256 of the weights that the basis was learned with.
    """

    name: Literal["dinov2"] = "dinov2"
    tokens: float = Field(default=5.7, ge=2, le=16)
    small: float | None = Field(default=None, ge=1, le=1000)
    outline: bool = True

    @property
    def outlines(self) -> bool:
        return self.outline

    def adapted(self, objects: Iterable[tuple[Shown, np.ndarray]], scenes: Iterable[Shown]) -> Self:
        """Learn the basis. A bank that has one keeps the resolution that it was learned at."""
        small = self.small or (SMALL_OBJECT if self.basis is None else None)
        return TokenBank.adapted(self.model_copy(update={"small": small}), objects, scenes)

    def _projected(self, shown: Shown, matrix: np.ndarray | None = None) -> Float[np.ndarray, "rows columns any"]:
        picture, box, zoom = shown
        wanted = zoom * self.tokens / self.object_size
        one_window = WINDOW / np.sqrt(np.prod(picture.size, dtype=float))
        enough = max(self.tokens / self.small, one_window, MIN_SHARE * wanted) if self.small else np.inf
        grid = token_grid(box, min(wanted, enough))
        if grid[0] * grid[1] > MAX_TOKENS:
            raise InputError(
                f"{picture.name}: objects of {self.object_size / zoom:.3g} px would need over {MAX_TOKENS:,} tokens "
                "of dinov2 in this image; search for larger sizes"
            )
        return projected_tokens(picture, box, grid, matrix)


def projected_tokens(
    picture: Picture, box: np.ndarray, grid: tuple[int, int], matrix: np.ndarray | None
) -> Float[np.ndarray, "rows columns any"]:
    """The tokens of this part of the picture on a `grid` of rows and columns, times any `matrix`."""
    planes = np.empty((*grid, WIDTH if matrix is None else matrix.shape[1]), np.float32)
    for target, tokens in windows(picture, box, grid):
        planes[target] = tokens if matrix is None else tokens @ matrix
    return planes


def _inside(tokens: Float[np.ndarray, "rows columns width"], seen: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The tokens of `box`, from those of `seen`; at least one."""
    grid = np.array(tokens.shape[1::-1])
    first, last = np.rint((box.reshape(2, 2) - seen[:2]) / (seen[2:] - seen[:2]) * grid).astype(int)
    (left, top) = first = first.clip(0, grid - 1)
    right, bottom = np.maximum(last, first + 1)
    return tokens[top:bottom, left:right].reshape(-1, WIDTH)
