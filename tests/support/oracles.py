"""The stand-in weights and images that the known outputs in `tests/oracles` were computed with."""

import json
import zlib

import numpy as np
import torch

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
