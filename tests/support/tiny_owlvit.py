"""OWL-ViT's tensors at a twelfth of their width, drawn at random. The real ones are a large download."""

import numpy as np

WIDTH, HIDDEN, EMBEDDING = 64, 96, 512


def tiny_weights(seed=0):
    root = "owlvit.vision_model"
    shapes = {"class_head.dense0": (EMBEDDING, WIDTH), "box_head.dense2": (4, WIDTH), "layer_norm": (WIDTH,)}
    shapes |= {f"class_head.logit_{part}": (1, WIDTH) for part in ("shift", "scale")}
    shapes |= {f"box_head.dense{layer}": (WIDTH, WIDTH) for layer in (0, 1)}
    shapes |= {f"{root}.{when}_layernorm": (WIDTH,) for when in ("pre", "post")}
    for at in (f"{root}.encoder.layers.{layer}" for layer in range(12)):
        shapes |= {f"{at}.self_attn.{part}_proj": (WIDTH, WIDTH) for part in ("q", "k", "v", "out")}
        shapes |= {f"{at}.layer_norm{number}": (WIDTH,) for number in (1, 2)}
        shapes |= {f"{at}.mlp.fc1": (HIDDEN, WIDTH), f"{at}.mlp.fc2": (WIDTH, HIDDEN)}
    draw = np.random.RandomState(seed).normal  # whose stream is the same in every version of NumPy
    weights = {
        f"{root}.embeddings.class_embedding": draw(0, 1, WIDTH),
        f"{root}.embeddings.patch_embedding.weight": draw(0, 0.02, (WIDTH, 3, 32, 32)),
        f"{root}.embeddings.position_embedding.weight": draw(0, 1, (577, WIDTH)),
    }
    for name, shape in shapes.items():
        weights[f"{name}.weight"] = draw(1, 0.2, shape) if len(shape) == 1 else draw(0, shape[1] ** -0.5, shape)
        weights[f"{name}.bias"] = draw(0, 0.2, shape[0])
    return {name: tensor.astype(np.float32) for name, tensor in weights.items()}
