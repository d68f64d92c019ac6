import numpy as np
import pytest
import torch
from rdkit import Chem
from rdkit.Chem import Descriptors, rdFingerprintGenerator

from graphprompt_bench.backbones.objectives.descriptors import (
    FINGERPRINT_BYTES,
    DescriptorPrediction,
    predicted_descriptors,
)
from graphprompt_bench.benchmark import BenchmarkError, create_backbone, pretrain
from graphprompt_bench.datasets.molecules.graphs import Molecules
from support.graphs import communities, write_network
from support.samples import CLASSES, SMILES

CHOSEN = np.arange(24)[::-1].copy()
MOLECULES = [Chem.MolFromSmiles(SMILES[number]) for number in CHOSEN]


@pytest.fixture
def graphs():
    return Molecules.parse(SMILES[:30], scaffolds=False).graphs


def test_the_encoder_learns_each_molecules_own_descriptors_and_fingerprint(graphs):
    torch.manual_seed(0)
    backbone = create_backbone("gcn", "random").requires_grad_(True)
    backbone.dropout = 0
    objective = DescriptorPrediction(backbone, CLASSES).train()
    batch, targets = graphs.batch(CHOSEN), torch.tensor(objective.targets(graphs, CHOSEN))
    adam = torch.optim.Adam(objective.parameters(), 0.003)
    for _ in range(60):
        adam.zero_grad()
        objective(batch, targets).backward()
        adam.step()
    features = backbone.features(batch)

    logp = objective.to_descriptors(features)[:, predicted_descriptors().index("MolLogP")].detach()
    assert np.corrcoef(logp, [*map(Descriptors.MolLogP, MOLECULES)])[0, 1] > 0.9
    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048)
    bits = np.array([*map(morgan.GetFingerprintAsNumPy, MOLECULES)], bool)
    assert ((objective.to_fingerprint(features) > 0).numpy() & bits).sum() > 0.5 * bits.sum()


def test_targets_are_finite_and_on_one_scale_even_for_a_lone_metal_ion():
    graphs = Molecules.parse([*SMILES[:20], "[Pt+2]", "C" * 80], scaffolds=False).graphs
    assert np.abs(DescriptorPrediction.targets(graphs, np.arange(22))[:, FINGERPRINT_BYTES:]).max() < 3


@pytest.mark.parametrize("accelerate", [False, True])
def test_it_writes_weights_that_load(molecules, accelerate):
    values = {"accelerate": accelerate}
    path = pretrain("gin", molecules, "w.safetensors", objective="descriptors", epochs=1, set=values)
    assert create_backbone("gin", path).weights.objective == "descriptors"


def test_it_refuses_graphs_that_are_not_molecules(tmp_path):
    with pytest.raises(BenchmarkError, match="chemical descriptors"):
        pretrain(
            "gcn", write_network(tmp_path / "town", communities()), "w.safetensors", objective="descriptors"
        )
