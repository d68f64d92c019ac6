"""Handing a batch to a model in the form that its `forward` takes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Self

import torch
from torch import Tensor, nn

from graphprompt_bench.backbones.wrapped.signatures import parameters_of
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.graphs import GraphBatch

# The names that models give to the attributes of a `Data`, beside PyG's own.
SYNONYMS = {
    "x": ("h", "feat", "feats", "features", "node_attr", "node_feat", "node_features"),
    "edge_index": ("adj", "adj_t", "edges", "edge_idx"),
    "edge_attr": ("edge_feat", "edge_features"),
    "edge_weight": ("edge_weights",),
    "batch": ("batch_idx", "batch_index"),
    "num_graphs": ("batch_size",),
}
_ATTRIBUTE_OF = {synonym: name for name, synonyms in SYNONYMS.items() for synonym in synonyms}


@dataclass(frozen=True)
class Signature:
    """Which attribute each parameter of `forward` is given. With none, it is given a whole `Batch`."""

    attribute_of: dict[str, str]
    required: tuple[str, ...] = ()
    # The attributes to hand over as whole numbers, and whether a single column of them is one vector.
    codes: tuple[str, ...] = ()
    flattens_codes: bool = False

    @classmethod
    def of(cls, model: Any) -> Self:
        if hasattr(getattr(model, "signature", None), "param_dict"):  # PyG's `Sequential`
            return cls._of_names(list(model.signature.param_dict), list(model.signature.param_dict))
        parameters = [
            parameter
            for parameter in parameters_of(model.forward).values()
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        ]
        if not parameters:
            raise BenchmarkError(
                f"The `forward` of {type(model).__name__} does not name its inputs. Pass its encoder."
            )
        required = [one.name for one in parameters if one.default is one.empty]
        return cls._of_names([one.name for one in parameters], required)

    @classmethod
    def _of_names(cls, names: list[str], required: list[str]) -> Self:
        attribute_of = {name: _ATTRIBUTE_OF.get(name, name) for name in names}
        if len(required) <= 1 and "edge_index" not in attribute_of.values():
            return cls({})
        return cls(attribute_of, tuple(required))

    def variants(self, batch: GraphBatch) -> Iterator[Self]:
        """Datasets hold features as rows of floats, and a model may want its whole numbers back to embed."""
        yield self
        whole = [
            name
            for name, values in (("x", batch.x), ("edge_attr", batch.edge_attr))
            if values.is_floating_point() and values.numel() and torch.equal(values, values.round())
        ]
        for codes in (*combinations(whole, 2), *combinations(whole, 1)):
            for flattens_codes in (True, False):
                yield replace(self, codes=codes, flattens_codes=flattens_codes)

    def takes(self, attribute: str) -> bool:
        return not self.attribute_of or attribute in self.attribute_of.values()

    def call(self, model: nn.Module, batch: GraphBatch) -> Any:
        attributes = _attributes(batch)
        for name in self.codes:
            codes = attributes[name].long()
            attributes[name] = codes.squeeze(-1) if self.flattens_codes else codes
        if not self.attribute_of:
            from graphprompt_bench.benchmark.core.geometric import Batch

            return model(Batch(**attributes))
        attributes |= {"num_graphs": len(batch.ptr) - 1, "num_nodes": len(batch.x)}
        arguments = {}
        for parameter, attribute in self.attribute_of.items():
            if attribute in attributes:
                arguments[parameter] = attributes[attribute]
            elif parameter in self.required and attribute in ("edge_attr", "edge_weight"):
                arguments[parameter] = None  # which PyG's layers read as "no such values"
            elif parameter in self.required:
                raise BenchmarkError(
                    f"The `forward` of {type(model).__name__} takes `{parameter}`, and the graphs have no "
                    f"attribute of that name. They have: {', '.join(attributes)}."
                )
        return model(**arguments)


def _attributes(batch: GraphBatch) -> dict[str, Any]:
    """What a PyG `Batch` of these graphs would hold, labels aside."""
    attributes: dict[str, Tensor] = {
        "x": batch.x,
        "edge_index": batch.edge_index,
        "batch": batch.graph_of_node,
        "ptr": batch.ptr,
    }
    if batch.edge_attr.shape[1:] != (0,):
        attributes["edge_attr"] = batch.edge_attr
    if batch.edge_weight is not None:
        attributes["edge_weight"] = batch.edge_weight
    if batch.center_node_idx is not None:
        attributes["center_node_idx"] = batch.center_node_idx
    return attributes | (batch.extras.by_name() if batch.extras else {})
