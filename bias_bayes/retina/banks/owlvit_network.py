"""The image half of OWL-ViT B/32 (Minderer and others 2022), from the weights as they are published."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bias_bayes.retina.banks import vit
from bias_bayes.retina.banks.pretrained import Published
from bias_bayes.runtime.compiling import serial_jit

PATCH, EMBEDDING, LAYERS = 32, 512, 12
TRAINED_GRID = 24  # patches a side of the position embedding
MEAN, DEVIATION = np.array([[0.48145466, 0.4578275, 0.40821073], [0.26862954, 0.26130258, 0.27577711]], np.float32)
STYLE = vit.Style(lambda values: values * jax.nn.sigmoid(1.702 * values), 1e-5)


class Predictions(NamedTuple):
    """One for each patch, row by row."""

    boxes: Float[np.ndarray, "patches 4"]  # x0, y0, x1, y1 as shares of the image's sides
    embeddings: Float[np.ndarray, "patches width"]  # of unit length
    shifts: Float[np.ndarray, " patches"]
    scales: Float[np.ndarray, " patches"]

    def logits(self, query: Float[np.ndarray, " width"]) -> Float[np.ndarray, " patches"]:
        """OWL-ViT's own log odds that each box holds what a query of unit length describes."""
        return (self.embeddings.astype(np.float32) @ query.astype(np.float32) + self.shifts) * self.scales


class Heads(NamedTuple):
    """What follows the layers. Each head's first map holds the gain and shift of the normalization before it."""

    norm: vit.Affine
    classes: vit.Affine  # the embedding, the shift and the scale
    boxes: tuple[vit.Affine, ...]


class OwlVit(NamedTuple):
    """The weights."""

    embed: vit.Affine
    first: Float[Array, " width"]  # the class token, with its position
    positions: Float[np.ndarray, "grid grid width"]
    norm: vit.Affine
    blocks: tuple[vit.Block, ...]
    heads: Heads

    @classmethod
    def of(cls, weights: vit.Tensors) -> Self:
        """From the tensors of `model.safetensors`. Those of the text's half aren't read."""
        root = "owlvit.vision_model"

        def plain(name: str) -> vit.Affine:
            return vit.stored(*weights.pair(name))

        def norm(name: str) -> vit.Affine:
            gain, shift = weights.pair(f"{root}.{name}")
            return jnp.asarray(gain), jnp.asarray(shift)

        blocks = tuple(
            vit.Block(
                weights.after(f"{at}.layer_norm1", *(f"{at}.self_attn.{part}_proj" for part in "qkv")),
                plain(f"{at}.self_attn.out_proj"),
                weights.after(f"{at}.layer_norm2", f"{at}.mlp.fc1"),
                plain(f"{at}.mlp.fc2"),
            )
            for at in (f"{root}.encoder.layers.{layer}" for layer in range(LAYERS))
        )
        heads = Heads(
            norm("post_layernorm"),
            weights.after("layer_norm", *(f"class_head.{part}" for part in ("dense0", "logit_shift", "logit_scale"))),
            (weights.after("layer_norm", "box_head.dense0"), plain("box_head.dense1"), plain("box_head.dense2")),
        )
        kernel, positions = (weights.tensor(f"{root}.embeddings.{of}_embedding.weight") for of in ("patch", "position"))
        return cls(
            vit.stored(kernel.transpose(0, 2, 3, 1).reshape(len(kernel), -1), np.zeros(len(kernel))),
            jnp.asarray(weights.tensor(f"{root}.embeddings.class_embedding") + positions[0]),
            positions[1:].reshape(TRAINED_GRID, TRAINED_GRID, -1),
            norm("pre_layernorm"),
            blocks,
            heads,
        )

    def predictions(self, pixels: Float[np.ndarray, "y x 3"]) -> Predictions:
        """For RGB in 0..1, whose sides are multiples of `PATCH`."""
        rows, columns = (side // PATCH for side in pixels.shape[:2])
        state = vit.embedded(
            self.embed, self.first, *vit.patch_rows((pixels - MEAN) / DEVIATION, PATCH, self.positions)
        )
        state = vit.encoded(self.blocks, vit.normalized(self.norm, state, style=STYLE), rows * columns, STYLE)
        classes, offsets = (np.asarray(part)[1 : 1 + rows * columns] for part in _heads(self.heads, state))
        # A box is predicted as an offset in logits from the patch's size and its far corner.
        corners = (np.indices((rows, columns))[::-1].reshape(2, -1).T + 1) / [columns, rows]
        start = np.c_[corners, np.broadcast_to([1 / columns, 1 / rows], corners.shape)]
        centres, sides = np.split(1 / (1 + np.exp(-offsets) * (1 - start + 1e-4) / (start + 1e-4)), 2, axis=1)
        embeddings, shifts, scales = classes[:, :-2], classes[:, -2], classes[:, -1]
        return Predictions(
            np.c_[centres - sides / 2, centres + sides / 2].clip(0, 1),
            embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True),
            shifts,
            np.where(scales > 0, scales + 1, np.exp(np.minimum(scales, 0))),
        )


@serial_jit()
def _heads(heads: Heads, state: Array) -> tuple[Float[Array, "tokens outputs"], Float[Array, "tokens 4"]]:
    state = vit.standardized(state, STYLE) * heads.norm[0] + heads.norm[1]
    hidden = tokens = vit.standardized(state * state[0], STYLE)
    for layer in heads.boxes[:-1]:
        hidden = vit.gelu(vit.affine(layer, hidden))
    return vit.affine(heads.classes, tokens), vit.affine(heads.boxes[-1], hidden)


OWLVIT = Published("owlvit", "google/owlvit-base-patch32", "cbc355fb364588351c5d51c7f74465e8e7ec6f72", OwlVit.of)
