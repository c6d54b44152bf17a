"""Remakes the outputs that the tests hold our networks against, by Hugging Face's own implementations.

    python -m analyses.banks.reference_tokens

It needs torch, transformers and scikit-image, and not this package.
"""

from pathlib import Path

import numpy as np
import skimage.data
import torch
from transformers import AutoModel, OwlViTConfig, OwlViTForObjectDetection
from transformers.image_utils import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD, OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

from tests.support.tiny_owlvit import EMBEDDING, HIDDEN, WIDTH, tiny_weights

FOLDER = Path(__file__).parents[2] / "tests/retina/banks"


def batch(pixels: np.ndarray, mean: list[float], deviation: list[float]) -> torch.Tensor:
    return torch.tensor((pixels / 255 - mean) / deviation, dtype=torch.float32).permute(2, 0, 1)[None]


def dinov2_tokens() -> torch.Tensor:
    pixels = batch(skimage.data.astronaut()[40:180:2, 130:326:2], IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)
    model = AutoModel.from_pretrained("facebook/dinov2-small").eval()
    return model(pixels).last_hidden_state[0, 1:].reshape(5, 7, -1)


def owlvit_predictions() -> torch.Tensor:
    """With the tests' tiny weights, for each of 4 × 4 patches: its box's centre and sides, and its logit."""
    vision = {"hidden_size": WIDTH, "intermediate_size": HIDDEN, "num_attention_heads": 1}
    model = OwlViTForObjectDetection(OwlViTConfig(vision_config=vision, text_config={"num_hidden_layers": 1})).eval()
    model.load_state_dict({name: torch.tensor(tensor) for name, tensor in tiny_weights().items()}, strict=False)
    pixels = batch(skimage.data.astronaut()[:256:2, :256:2], OPENAI_CLIP_MEAN, OPENAI_CLIP_STD)
    grid = model.image_embedder(pixels, interpolate_pos_encoding=True)[0]
    boxes = model.box_predictor(grid.flatten(1, 2), grid, interpolate_pos_encoding=True)
    return torch.cat([boxes, model.class_predictor(grid.flatten(1, 2), torch.ones(1, 1, EMBEDDING))[0]], 2)[0]


if __name__ == "__main__":
    with torch.no_grad():
        np.save(FOLDER / "astronaut_tokens.npy", dinov2_tokens().half())
        np.save(FOLDER / "astronaut_predictions.npy", owlvit_predictions())
