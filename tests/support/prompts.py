"""Tasks, labels and training data that the tests of several methods share."""

from types import SimpleNamespace

import numpy as np
import torch

from graphprompt_bench.benchmark import Task
from graphprompt_bench.benchmark.core.graphs import SingleGraph
from graphprompt_bench.benchmark.core.method import Batch
from graphprompt_bench.benchmark.core.registry import OBJECTIVES
from support.graphs import communities
from support.samples import CLASSES, SMILES, build, pack, training_data

FIRST_LAYER = SimpleNamespace(index=0, memo={})
LABELS = torch.arange(12) % 3
BINARY = torch.tensor([[0, 1], [1, 1], [torch.nan, 1]] * 4)
NODES = Task("multiclass", CLASSES.names, "node")
MOLECULES = ["CC(N)C(=O)Oc1ccsc1CCl", "[Na+].[Cl-]", "C", "OCCN"]


def prepared(name, gin, task, labels, folder, **options):
    """A method that has seen twelve molecules with these labels, and those molecules' features."""
    method = build(name, gin, task, **options)
    data = training_data(method, pack(SMILES[::4], folder), labels)
    method.prepare(data)
    return method, data.features()


def node_data(method, count=9):
    data = communities()
    network = SingleGraph(data.x.numpy(), data.edge_index.T.numpy(), np.arange(count)[:, None])
    return training_data(method, network, data.y[:count])


def at(batch, *nodes):
    """The batch with these nodes as its samples."""
    return batch._replace(targets=torch.tensor(nodes)[:, None])


def give_pretext(backbone, objective):
    """The backbone, with the tensors that an untrained objective would save beside it."""
    pretext = OBJECTIVES[objective](backbone, CLASSES).pretext()
    backbone.pretext = {key: tensor.detach() for key, tensor in pretext.items()}
    return backbone


def prepared_on_nodes(name, backbone, **options):
    """A method that has seen nine labelled nodes of a graph, its training data, and those as one batch."""
    method = build(name, backbone, NODES, **options)
    data = node_data(method)
    method.prepare(data)
    return method, data, Batch(*next(data.batches()))


def without_edges(batch):
    return batch.keep_edges(torch.zeros(batch.edge_index.shape[1], dtype=torch.bool))
