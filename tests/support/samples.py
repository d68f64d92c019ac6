"""Small made-up datasets, and methods to try on them."""

import itertools

import numpy as np
import torch
from PIL import Image

from graphprompt_bench.benchmark import Method, Task, create_backbone
from graphprompt_bench.benchmark.core.data import Inputs
from graphprompt_bench.benchmark.core.data_options import DataOptions
from graphprompt_bench.benchmark.core.registry import BACKBONES, METHODS
from graphprompt_bench.benchmark.training.loader import LabelledLoader
from graphprompt_bench.benchmark.training.predictor import configured
from graphprompt_bench.datasets.molecules.loading import read_molecules

CLASSES = Task("multiclass", ("a", "b", "c"))
TARGETS = Task("multilabel", ("x", "y"))
CORES = ["c1ccccc1", "C1CCCCC1", "c1ccsc1", "C1CCOC1", "C1CC1", "c1ccoc1"]
TAILS = ["C", "N", "CCO", "NCC", "OC(=O)C", "CN(C)C", "ClCC", "N#CC"]
SMILES = [tail + core for core, tail in itertools.product(CORES, TAILS)]
PARTS = ["train"] * 33 + ["val"] * 7 + ["test"] * 8
# Larger sizes of a family run the same code as its smallest.
LARGER_SIZES = {
    *("vig_s", "vig_m", "vig_b", "vig_iso_s", "vig_iso_b", "vihgnn_ti", "vit_s", "vit_b"),
    *("mobilevig_s", "mobilevig_m", "mobilevig_b", "greedyvig_m", "greedyvig_b"),
}


def write_molecules(path, labels=None):
    """The default label says whether a molecule has nitrogen. The last training batch of 32 has one row."""
    labels = [int("N" in smiles) for smiles in SMILES] if labels is None else labels
    rows = (f"{smiles},{label},{part}" for smiles, label, part in zip(SMILES, labels, PARTS, strict=True))
    path.write_text("\n".join(["smiles,y,split", *rows]) + "\n")
    return path


def write_images(folder, seed=0):
    """Noisy red, green and blue squares. The last training batch of 8 has one image."""
    rng = np.random.default_rng(seed)
    for (part, count), (channel, name) in itertools.product(
        {"train": 3, "val": 1, "test": 2}.items(), enumerate(["red", "green", "blue"])
    ):
        (folder / part / name).mkdir(parents=True)
        for index in range(count):
            pixels = rng.integers(0, 100, (20, 24, 3)) + 150 * (np.arange(3) == channel)
            Image.fromarray(pixels.astype(np.uint8)).save(folder / part / name / f"{index}.png")
    return folder


def pack(smiles, folder):
    (folder / "packed.csv").write_text("\n".join(["smiles", *smiles]) + "\n")
    return read_molecules(folder / "packed.csv", DataOptions()).inputs


def batch_of(smiles, folder):
    return pack(smiles, folder).batch(np.arange(len(smiles)))


def build(method, backbone, task=CLASSES, size=32, **options):
    """A method in evaluation mode, on a backbone or on random weights of the one named."""
    if isinstance(backbone, str):
        backbone = create_backbone(backbone, "random")
    backbone.image_size = size
    torch.manual_seed(0)
    kind = METHODS[method]
    return kind(backbone, task, kind.parse_options(backbone.modality, options)).eval()


def images(count=2, size=32, seed=0):
    return torch.randn(count, 3, size, size, generator=torch.Generator().manual_seed(seed))


def randomise(method, std=0.1):
    with torch.no_grad():
        for parameter in method.parameters():
            parameter.normal_(0, std)
    return method


def count_prompt(method):
    return sum(tensor.numel() for name, tensor in method.named_parameters() if not name.startswith("head."))


class Pixels(Inputs):
    modality = "image"

    def __init__(self, pixels):
        self.pixels = pixels

    def __len__(self):
        return len(self.pixels)

    def batches(self, groups, view):
        return (self.pixels[group] for group in groups)


def coloured(count=12, size=32, seed=0):
    """Images whose label is their brightest channel."""
    labels = torch.arange(count) % 3
    noise = torch.randint(40, (count, 3, size, size), generator=torch.Generator().manual_seed(seed))
    return Pixels((noise + 200 * torch.eye(3)[labels][..., None, None]).byte()), labels


def training_data(method, inputs, labels):
    kind = configured(method.backbone, {})
    return LabelledLoader(inputs, np.arange(len(inputs)), kind, task=method.task, labels=labels)


def prompt_methods():
    """The name of every registered method that our loop trains, which leaves out the estimators."""
    return [name for name in METHODS.names() if issubclass(METHODS[name], Method)]


def backbone_for(objective, usual):
    """An objective that trains one backbone alone has its name."""
    return objective if objective in BACKBONES else usual
