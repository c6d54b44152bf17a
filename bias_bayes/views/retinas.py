"""The retinas of any design: which sites each field has, and its statistics in the examples."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import ndimage

from bias_bayes.errors import InputError
from bias_bayes.inference.fields import Fields
from bias_bayes.inference.lattice import FIELD_RINGS, get_field_rectangles
from bias_bayes.inference.sites import Sites
from bias_bayes.maths.rectangles import get_bounding_rectangles
from bias_bayes.views.designs import Design


@dataclass(frozen=True, eq=False)
class Retinas:
    """A design's fields that are not empty. They partition the frame.

    Attributes:
        view_indices: Each field's view.
        field_indices: Its index among that view's 25 fields.
        masks: Its sites.
        dof: Its prior's ν.
    """

    view_indices: Int[np.ndarray, " fields"]
    field_indices: Int[np.ndarray, " fields"]
    masks: Bool[np.ndarray, "fields rows columns"]
    dof: Float[np.ndarray, " fields"]
    fields: Fields

    @classmethod
    def from_design(cls, design: Design, sites: Sites, examples: Int[np.ndarray, " examples"]) -> Self:
        """`examples` are the indices, among the fit's, of those that `sites` has."""
        shape = sites.lattice.shape
        if design.members.shape[1] != sites.lattice.site_count:
            raise InputError(
                f"the design has {design.members.shape[1]} sites, but this fit's frame has {shape[0]} × {shape[1]}"
            )
        owners = design.get_owners(shape)
        regions = get_bounding_rectangles(design.members.reshape(-1, *shape))
        rectangles = get_field_rectangles(regions, np.tile([0, 0, *shape], (len(design), 1)))[owners]
        cells = np.indices(shape).reshape(2, -1).T[:, None]
        site_fields = ((cells >= rectangles[..., :2]) & (cells < rectangles[..., 2:])).all(axis=2).argmax(axis=1)
        keys, labels = np.unique(owners * len(FIELD_RINGS) + site_fields, return_inverse=True)
        view_indices, field_indices = np.divmod(keys, len(FIELD_RINGS))
        masks = (labels == np.arange(len(keys))[:, None]).reshape(-1, *shape)

        sums, site_counts = [], []
        for example, maps, is_observed in zip(examples, sites.maps, sites.is_observed, strict=True):
            weights = masks.astype(np.float32)
            if design.drawn is not None:
                weights = _move_masks(weights, view_indices, design.members, design.drawn[example])
            sums.append(np.tensordot(weights, maps, ((1, 2), (1, 2))))
            site_counts.append(np.tensordot(weights, is_observed, 2))
        heights = masks.any(axis=2).sum(axis=1)
        shapes = np.column_stack([heights, masks.sum(axis=(1, 2)) / heights])
        stacked = (np.stack(arrays, axis=1, dtype=float) for arrays in (sums, site_counts))
        fields = Fields.from_sums(*stacked, shapes, sites.scale_matrices)
        return cls(view_indices, field_indices, masks, sites.priors.ring_dofs[FIELD_RINGS[field_indices]], fields)

    @property
    def rings(self) -> Int[np.ndarray, " fields"]:
        """Each field's ring."""
        return FIELD_RINGS[self.field_indices]


def _move_masks(masks: np.ndarray, view_indices: np.ndarray, members: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """Move each view's fields to where a teacher drew its region in one example. An undrawn region has no sites."""
    cells = np.indices(masks.shape[1:]).reshape(2, -1).T
    moved = np.zeros_like(masks)
    for view in np.flatnonzero(drawn.any(axis=1)):
        shift = np.average(cells, 0, drawn[view]) - np.average(cells, 0, members[view])
        is_own = view_indices == view
        moved[is_own] = ndimage.shift(masks[is_own], (0, *shift), order=1, mode="grid-constant")
    return moved
