"""DINOv2-small's forward pass (Oquab and others 2024), from the weights as they are published."""

from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bias_bayes.retina.banks import vit
from bias_bayes.retina.banks.pretrained import Published

PATCH, WIDTH, LAYERS = 14, 384, 12
TRAINED_GRID = 37  # patches a side of the position embedding
MEAN, DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
STYLE = vit.Style(vit.gelu, 1e-6)


class Dinov2(NamedTuple):
    """The weights."""

    embed: vit.Affine
    first: Float[Array, " width"]  # the class token, with its position
    positions: Float[np.ndarray, "grid grid width"]
    blocks: tuple[vit.Block, ...]
    last: vit.Affine

    @classmethod
    def of(cls, weights: vit.Tensors) -> Self:
        """From the tensors of `model.safetensors`."""

        def scaled(name: str, scale: str) -> vit.Affine:
            (matrix, bias), gain = weights.pair(name), weights.tensor(f"{scale}.lambda1")
            return vit.stored(matrix * gain[:, None], bias * gain)

        blocks = tuple(
            vit.Block(
                weights.after(f"{at}.norm1", *(f"{at}.attention.attention.{to}" for to in ("query", "key", "value"))),
                scaled(f"{at}.attention.output.dense", f"{at}.layer_scale1"),
                weights.after(f"{at}.norm2", f"{at}.mlp.fc1"),
                scaled(f"{at}.mlp.fc2", f"{at}.layer_scale2"),
            )
            for at in (f"encoder.layer.{layer}" for layer in range(LAYERS))
        )
        (kernel, bias), (gain, shift) = map(weights.pair, ("embeddings.patch_embeddings.projection", "layernorm"))
        (positions,) = weights.tensor("embeddings.position_embeddings")
        return cls(
            vit.stored(kernel.transpose(0, 2, 3, 1).reshape(WIDTH, -1), bias),
            jnp.asarray(weights.tensor("embeddings.cls_token")[0, 0] + positions[0]),
            positions[1:].reshape(TRAINED_GRID, TRAINED_GRID, WIDTH),
            blocks,
            (jnp.asarray(gain), jnp.asarray(shift)),
        )

    def tokens(self, pixels: Float[np.ndarray, "y x 3"]) -> Float[np.ndarray, "rows columns width"]:
        """The last layer's token for each patch, of RGB in 0..1 whose sides are multiples of `PATCH`."""
        rows, columns = (side // PATCH for side in pixels.shape[:2])
        state = vit.embedded(
            self.embed, self.first, *vit.patch_rows((pixels - MEAN) / DEVIATION, PATCH, self.positions)
        )
        state = vit.normalized(self.last, vit.encoded(self.blocks, state, rows * columns, STYLE), style=STYLE)
        return np.asarray(state)[1 : 1 + rows * columns].reshape(rows, columns, WIDTH)


DINOV2 = Published("dinov2", "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", Dinov2.of)
