"""Some samples of a batch that a user's loader gave."""

import torch
from torch.testing import assert_close
from torch_geometric.data import Batch as PygBatch
from torch_geometric.data import Data

from graphprompt_bench.benchmark import GraphBatch, create_backbone, get_prompted_model
from graphprompt_bench.benchmark.core.method import Batch
from graphprompt_bench.benchmark.library.batches import take
from support.graphs import path


def proteins(numbers):
    members = []
    for number in numbers:
        edges = path(5 + number).edge_index
        member = Data(torch.ones(5 + number, 1), edges, torch.ones(edges.shape[1], 9))
        member.y = torch.tensor([number % 2])
        member.center_node_idx = torch.tensor([number])
        member.assay = torch.tensor([[number, 0.5]])
        member.species = f"species {number}"
        members.append(member)
    return PygBatch.from_data_list(members)


def test_taken_graphs_are_the_batch_of_those_graphs():
    whole = proteins(range(4))
    taken = take(Batch(GraphBatch.of(whole), whole.y), torch.tensor([1, 3])).inputs
    expected = GraphBatch.of(proteins([1, 3]))
    assert_close(taken._replace(extras=None), expected._replace(extras=None))
    assert_close(taken.extras.graph["assay"], expected.extras.graph["assay"])
    assert taken.extras.graph["species"] == ["species 1", "species 3"]


def test_relief_fits_protein_networks():
    backbone = create_backbone("gin", "random", modality="protein")
    model = get_prompted_model(backbone, "relief", num_classes=2, most_steps=2)
    model.fit(proteins(range(4)), epochs=1)
    assert model(proteins(range(3))).shape == (3, 2)
