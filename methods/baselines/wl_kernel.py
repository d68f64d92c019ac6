from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat

from graphprompt_bench.benchmark.core.data import GRAPH_MODALITIES
from graphprompt_bench.benchmark.core.estimator import Estimator, Samples
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.hashing import mix_bits
from graphprompt_bench.benchmark.core.registry import register_method
from graphprompt_bench.methods.common.linear_models import LinearModel, fit_linear_models, penalties_to_try
from graphprompt_bench.methods.common.raw_graphs import graph_batches
from graphprompt_bench.methods.common.validation import best_on_validation, values_to_try

ROUNDS = (1, 2, 3, 5)
DEFAULT_ROUNDS = 3
# The linear model keeps the colours that the most training graphs have, within both limits.
MOST_COLOURS = 2**16
MOST_WEIGHTS = 2**23


class Counts(NamedTuple):
    """An entry for each colour of each graph."""

    graph: np.ndarray
    colour: np.ndarray
    round: np.ndarray
    nodes: np.ndarray  # how many have the colour

    def up_to(self, rounds: int) -> Counts:
        kept = self.round <= rounds
        return Counts(*(array[kept] for array in self))


class Fitted(NamedTuple):
    rounds: int
    colours: np.ndarray  # sorted, with one for each row of the model's weight
    model: LinearModel


@register_method("wl_kernel")
class WLKernel(Estimator):
    """The Weisfeiler-Lehman subtree kernel, as a linear model on its explicit features.

    Paper: "Weisfeiler-Lehman Graph Kernels"
    <https://jmlr.org/papers/v12/shervashidze11a.html>

        c_i <- hash(c_i, {(c_j, e_ij) for each neighbour j}),    logits = W phi / |phi| + b

    phi counts the nodes of each colour c in rounds 0 to h, so the product of two graphs' features is the
    normalised kernel, and no kernel matrix is needed. The paper's SVM is here logistic or ridge regression.
    A node's first colour is its features, and e is an edge's attributes. Either is left out if it is
    continuous: if more than half of the training split's rows differ. Edge weights are not read.

    Args:
        rounds: h.
        l2_penalty: The penalty on W.

    Shapes:
        phi (B, V), sparse, and W (V, K), for B graphs, V colours and K outputs.
    """

    paper = "Shervashidze et al., JMLR 2011"
    modalities = GRAPH_MODALITIES
    levels = ("graph",)

    class Options(Estimator.Options):
        rounds: int | None = Field(default=None, ge=0, le=32)
        """h, the number of rounds of colouring. By default it is chosen on validation."""
        l2_penalty: PositiveFloat | None = None
        """The L2 penalty of the linear model, 1 / C. By default it is chosen on validation."""

    options: Options

    def fit(self, train: Samples, val: Samples) -> None:
        self.reads_nodes = _is_discrete(train, "x")
        self.reads_edges = _is_discrete(train, "edge_attr")
        self.fitted = best_on_validation(self._candidates(train, val), self.task, val)

    def predict(self, samples: Samples) -> np.ndarray:
        rounds, colours, model = self.fitted
        return model.outputs(_features(self._counts(samples, rounds), len(samples), colours))

    def save(self) -> dict[str, np.ndarray]:
        rounds, colours, model = self.fitted
        reads = np.array([self.reads_nodes, self.reads_edges])
        return {"reads": reads, "rounds": np.array(rounds), "colours": colours, **model._asdict()}

    def load(self, arrays: dict[str, np.ndarray]) -> None:
        self.reads_nodes, self.reads_edges = arrays["reads"]
        model = LinearModel(arrays["weight"], arrays["bias"])
        self.fitted = Fitted(int(arrays["rounds"]), arrays["colours"], model)

    def _candidates(self, train: Samples, val: Samples) -> Iterator[tuple[Fitted, np.ndarray]]:
        all_rounds = values_to_try(self.options.rounds, DEFAULT_ROUNDS, ROUNDS, val)
        penalties = penalties_to_try(self.options.l2_penalty, val)
        train_counts, val_counts = (self._counts(samples, max(all_rounds)) for samples in (train, val))
        for rounds in all_rounds:
            counts = train_counts.up_to(rounds)
            colours = _commonest(counts.colour, min(MOST_COLOURS, MOST_WEIGHTS // self.task.outputs))
            features = _features(counts, len(train), colours)
            val_features = _features(val_counts.up_to(rounds), len(val), colours)
            for model in fit_linear_models(self.task, features, train.labels, penalties):
                yield Fitted(rounds, colours, model), model.outputs(val_features)

    def _counts(self, samples: Samples, rounds: int) -> Counts:
        found = [Counts(*np.zeros((4, 0), np.int64))]
        graphs_before = 0
        for batch in graph_batches(samples):
            owners = batch.graph_of_node.numpy() + graphs_before
            graphs_before += len(batch.sizes)
            for number, colours in enumerate(self._colourings(batch, rounds)):
                distinct, codes = np.unique(colours.view(np.int64), return_inverse=True)
                pairs, nodes = np.unique(owners * len(distinct) + codes, return_counts=True)
                graphs, codes = np.divmod(pairs, len(distinct))
                found.append(Counts(graphs, distinct[codes], np.full(len(pairs), number), nodes))
        return Counts(*map(np.concatenate, zip(*found, strict=True)))

    def _colourings(self, batch: GraphBatch, rounds: int) -> Iterator[np.ndarray]:
        """Colours are 64-bit hashes, so they mean the same in any graph, with no dictionary to share."""
        senders, receivers = batch.edge_index.numpy()
        colours = _row_hashes(batch.x if self.reads_nodes else batch.x[:, :0])
        edge_colours = _row_hashes(batch.edge_attr if self.reads_edges else batch.edge_attr[:, :0])
        yield colours
        for _ in range(rounds):
            # A sum of hashes depends on the neighbours' multiset, and not on their order.
            heard = mix_bits(colours)
            np.add.at(heard, receivers, mix_bits(mix_bits(colours[senders]) + edge_colours))
            colours = mix_bits(heard)
            yield colours


def _features(counts: Counts, graphs: int, colours: np.ndarray) -> Any:
    """phi / |phi|, in the columns `colours`. Other colours count only towards the length."""
    from scipy import sparse

    lengths = np.sqrt(np.bincount(counts.graph, counts.nodes**2, graphs))
    columns = np.searchsorted(colours, counts.colour).clip(max=len(colours) - 1)
    is_kept = colours[columns] == counts.colour
    rows = counts.graph[is_kept]
    values = counts.nodes[is_kept] / lengths[rows]
    return sparse.csr_matrix((values, (rows, columns[is_kept])), (graphs, len(colours)))


def _commonest(colours: np.ndarray, most: int) -> np.ndarray:
    distinct, graphs = np.unique(colours, return_counts=True)
    return np.sort(distinct[np.argsort(-graphs, kind="stable")[:most]])


def _is_discrete(train: Samples, field: str) -> bool:
    if train.inputs.modality != "graph":  # atoms and bonds have codes
        return True
    hashes = np.concatenate([_row_hashes(getattr(batch, field)) for batch in graph_batches(train)])
    return 2 * len(np.unique(hashes)) <= len(hashes)


def _row_hashes(rows: Any) -> np.ndarray:
    bits = (rows.numpy().astype(np.float32) + 0).view(np.uint32)  # adding 0 turns -0 into 0
    hashes = np.ones(len(bits), np.uint64)
    for column in bits.T:
        hashes = mix_bits(hashes) + column
    return mix_bits(hashes)
