"""The stand-in weights and images that the known outputs in `tests/oracles` were computed with."""

import json
import zlib

import numpy as np
import torch

from graphprompt_bench.benchmark import create_backbone
from support import ORACLES


def _draw(key, shape):
    rng = np.random.default_rng([0, zlib.crc32(key.encode())])
    if key.endswith("num_batches_tracked"):
        return np.zeros(shape, np.int64)
    if key.endswith("running_var"):
        return rng.uniform(0.5, 1.5, shape)
    if not key.endswith("weight"):
        return rng.normal(0, 0.1, shape)
    return (
        rng.uniform(0.4, 0.9, shape) if len(shape) == 1 else rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)
    )


def oracle_state(name):
    shapes = json.loads((ORACLES / f"{name}.shapes.json").read_text())
    return {key: torch.as_tensor(_draw(key, shape)) for key, shape in shapes.items()}


def oracle_images():
    return torch.from_numpy(np.random.default_rng([0, 2]).uniform(-1, 1, (2, 3, 224, 224)))


def known_outputs(name):
    return np.load(ORACLES / f"{name}.npz")


def load(name, state, folder, dtype=torch.float64):
    torch.save(state, folder / "weights.pth")
    return create_backbone(name, folder / "weights.pth", dtype=dtype)


def assert_matches(known, backbone, to_logits):
    """Compares each block's mean output, the logits and the images' gradient."""
    blocks = {backbone.get_submodule(key): key for key in known if key.startswith(("backbone", "local"))}
    means = {}
    for block in blocks:
        block.register_forward_hook(lambda own, _, grid: means.update({blocks[own]: grid.mean((1, 2))}))
    images = oracle_images().requires_grad_()
    logits = to_logits(images)
    logits.square().sum().backward()
    found = means | {"logits": logits, "input_grad": images.grad[:, :, ::16, ::16]}
    for key in [*blocks.values(), "logits", "input_grad"]:
        np.testing.assert_allclose(found[key].detach(), known[key], atol=1e-8, rtol=0, err_msg=key)
