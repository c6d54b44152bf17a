"""Normalized Cuts (Shi and Malik 2000) over an image's SLIC superpixels (Achanta and others 2012)."""

import numpy as np
import skimage
from pydantic import Field
from skimage.color import rgb2lab
from skimage.segmentation import slic

from bias_bayes.data import Picture
from bias_bayes.data.settings import Settings


class Segmenter(Settings):
    """How images are cut. A model keeps it, so that new images are cut as its training images were.

    Attributes:
        side: Each image is resampled to this many pixels along its longer side.
        superpixels: About how many SLIC superpixels are the graph's nodes.
        contrast: Neighbours whose mean Lab colours lie d apart have the affinity exp(−d / `contrast`).
        threshold: A part is split while its best normalized cut costs less. More gives more segments.
        smallest: A segment under this share of the image joins the neighbour that it is most akin to.
    """

    side: int = Field(default=160, ge=16, le=1024)
    superpixels: int = Field(default=80, ge=4, le=1000)
    contrast: float = Field(default=8.0, ge=1)
    threshold: float = Field(default=0.06, gt=0, lt=2)
    smallest: float = Field(default=0.015, ge=0, le=0.5)

    def read(self, picture: Picture) -> np.ndarray:
        """Decode a picture for `cut`.

        Args:
            picture: The image.

        Returns:
            (height, width, 3): its pixels in CIE Lab, resampled to `side` along the longer side.
        """
        width, height = (max(round(side * self.side / max(picture.size)), 2) for side in picture.size)
        return rgb2lab(picture.read(size=(width, height)).clip(0, 1))

    def cut(self, lab: np.ndarray) -> np.ndarray:
        """Cut an image into segments.

        Args:
            lab: (height, width, 3): pixels in CIE Lab, as from `read`.

        Returns:
            (height, width): each pixel's segment, numbered from 0 by falling area.
        """
        # slic scales its input to 0..1, so the compactness is in those units too.
        nodes = slic(lab, self.superpixels, 15 / max(np.ptp(lab), 1), max_num_iter=5, convert2lab=False, start_label=0)
        areas = np.bincount(nodes.ravel())
        affinity = self._affinity(lab, nodes, areas)
        return self._merge_small(self._normalized_cuts(affinity), areas / nodes.size, affinity)[nodes]

    def _normalized_cuts(self, affinity: np.ndarray) -> np.ndarray:
        """(nodes,): each node's part."""
        graph = skimage.graph.RAG()
        graph.add_nodes_from((node, {"labels": [node]}) for node in range(len(affinity)))
        graph.add_weighted_edges_from((int(i), int(j), affinity[i, j]) for i, j in np.argwhere(np.triu(affinity)))
        return skimage.graph.cut_normalized(np.arange(len(affinity)), graph, self.threshold, rng=0)

    def _affinity(self, lab: np.ndarray, nodes: np.ndarray, areas: np.ndarray) -> np.ndarray:
        """(nodes, nodes), and 0 where two don't touch. `rag_mean_color` would visit each pixel in Python."""
        sums = [np.bincount(nodes.ravel(), plane.ravel()) for plane in np.moveaxis(lab, -1, 0)]
        colours = np.transpose(sums) / areas[:, None]
        border = np.zeros((len(areas), len(areas)))
        np.add.at(border, (nodes[:-1], nodes[1:]), 1)
        np.add.at(border, (nodes[:, :-1], nodes[:, 1:]), 1)
        np.fill_diagonal(border, 0)
        distance = np.linalg.norm(colours[:, None] - colours, axis=-1)
        # The least affinity keeps the eigenproblem well conditioned across the starkest edges.
        return (border + border.T) / np.sqrt(areas.mean()) * np.maximum(np.exp(-distance / self.contrast), 1e-4)

    def _merge_small(self, parts: np.ndarray, shares: np.ndarray, affinity: np.ndarray) -> np.ndarray:
        while True:
            parts = np.unique(parts, return_inverse=True)[1]
            sizes = np.bincount(parts, shares)
            if sizes.min() >= self.smallest or len(sizes) == 1:
                return np.argsort(np.argsort(-sizes, kind="stable")).astype(np.min_scalar_type(len(sizes)))[parts]
            small = parts == sizes.argmin()
            parts[small] = np.bincount(parts[~small], affinity[small][:, ~small].sum(axis=0)).argmax()
