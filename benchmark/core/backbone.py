"""The interface that every backbone implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.data import Modality
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.options import TypedOptions
from graphprompt_bench.benchmark.core.sites import NO_PROMPT, LayerShape, Prompt
from graphprompt_bench.benchmark.core.weights import State, Weights

# Maps the last layer's node embeddings and their batch to one embedding for each sample.
Readout = Callable[[Tensor, GraphBatch], Tensor]


class EncoderSize(TypedOptions):
    """The size of an encoder for continuous node features. Other encoders have a fixed size."""

    width: int = Field(default=128, ge=4, le=4096, multiple_of=4)
    """The hidden dimension."""
    depth: int | None = Field(default=None, ge=1, le=32)
    """The number of layers. The default is 5 for GIN and 2 for the others."""


class Backbone(nn.Module, ABC):
    """An encoder that calls a prompt at its sites. Its state dict has the released checkpoints' keys."""

    # Raised whenever results change, so that what an earlier version made is done again.
    version: ClassVar[int] = 1
    modalities: ClassVar[tuple[Modality, ...]]
    sites: ClassVar[tuple[str, ...]]
    refusals: Mapping[str, str] = {}  # why it lacks a site, where that is not plain from its kind
    # What it computes that no tensor shows, and that models with the same keys do differently.
    computes: ClassVar[dict[str, str]] = {}
    normalises_output: ClassVar[bool] = False  # whether its embeddings' entries stay about 1 in size
    # Pre-trained weights by tag. The first of each modality is the default.
    released: ClassVar[dict[str, Weights]] = {}
    # How far a layer reads, if it reads nothing but those nodes, their edges' weights and their degrees.
    # None stands for the whole graph, as with global attention. It is not inherited.
    hops_per_layer: ClassVar[int | None] = None

    width: int  # the dimension of the pooled embedding
    weights: Weights
    image_size: int = 224
    dropout: float = 0.0  # the dropout probability in train mode, if the backbone has dropout
    feature_width: int | None = None  # the input dimension, if it takes continuous node features

    def __init_subclass__(cls) -> None:
        cls.hops_per_layer = vars(cls).get("hops_per_layer")

    def __init__(self, modality: Modality) -> None:
        super().__init__()
        self.modality = modality
        # Parameters that the pre-training objective learned besides the encoder, for methods that reuse them.
        self.pretext: State = {}

    @classmethod
    def untrained(cls, modality: Modality, feature_width: int | None, size: EncoderSize) -> Backbone:
        return cls(modality)

    @classmethod
    def from_state(cls, state: State) -> tuple[Backbone, State]:
        """Builds the variant that a checkpoint's keys describe. Returns it with the state dict to load."""
        return cls(cls.modalities[0]), state

    @property
    @abstractmethod
    def layers(self) -> list[LayerShape]: ...

    @property
    def node_width(self) -> int:
        """The dimension of the node embeddings at the readout site."""
        return self.layers[-1].output_width

    @abstractmethod
    def encode(self, inputs: Any, prompt: Prompt) -> Tensor:
        """Pooled embeddings, (B, width), with the prompt applied."""

    def read(self, inputs: Any, prompt: Prompt, readout: Readout | None) -> Tensor:
        """Like `encode`, but with a custom readout if one is given. Only graph encoders support that."""
        return self.encode(inputs, prompt) if readout is None else readout(*self.encode_nodes(inputs, prompt))

    def encode_nodes(self, inputs: Any, prompt: Prompt = NO_PROMPT) -> tuple[Tensor, GraphBatch]:
        """The readout site: the last layer's node embeddings, (N, C), and the prompted graphs."""
        raise NotImplementedError

    def embed(self, inputs: Any) -> GraphBatch:
        """The graphs with `x` replaced by the first layer's input. `encode` also accepts such a batch."""
        raise NotImplementedError

    def read_out(self, nodes: Tensor, batch: GraphBatch) -> Tensor:
        """The default readout.

        Graph: mean pooling. Node: its embedding. Link: the Hadamard product of the endpoints' embeddings.
        Protein (PPI) ego network: the mean, concatenated with the centre node's embedding.
        """
        if batch.targets is not None:
            return nodes[batch.targets].prod(1)
        means = batch.mean_pool @ nodes
        if batch.center_node_idx is None:
            return means
        return torch.cat([means, nodes[batch.ptr[:-1] + batch.center_node_idx]], dim=1)

    def features(self, batch: Any) -> Tensor:
        """Pooled, unprompted embeddings of normalised images or of a PyG `Batch`."""
        return self.encode(batch, NO_PROMPT)

    def forward(self, batch: Any) -> Tensor:
        return self.features(batch)

    def linear_maps(self) -> dict[str, nn.Module]:
        """The encoder's linear layers and 1x1 convolutions by name, which LoRA adapts."""
        return {
            name: layer
            for name, layer in self.named_modules()
            if isinstance(layer, nn.Linear) or (isinstance(layer, nn.Conv2d) and layer.kernel_size == (1, 1))
            if name.partition(".")[0] not in ("head", "prediction")  # the pre-training classifier
        }

    @property
    def has_trainable_weights(self) -> bool:
        return any(parameter.requires_grad for parameter in self.parameters())

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


class ImageBackbone(Backbone):
    """A backbone for images, which may keep the classifier it was pre-trained with."""

    modalities: ClassVar[tuple[Modality, ...]] = ("image",)
    sites: ClassVar[tuple[str, ...]] = ("pixels", "nodes", "virtual_nodes", "update")
    pretrained_classes = 0
    pos_embed: nn.Parameter

    @abstractmethod
    def reset_pretrained_head(self, classes: int) -> None:
        """Replaces the classifier by a fresh one, or removes it if `classes` is 0."""

    @abstractmethod
    def pretrained_logits(self, features: Tensor) -> Tensor: ...

    def drop_position_bias(self) -> None:
        """Removes any position bias from the k-NN search, so that neighbours depend on features alone."""

    def normalise(self, pixels: Tensor) -> Tensor:
        """Normalises pixels in [0, 1] with the mean and standard deviation used in pre-training."""
        mean, std = self._statistics(pixels)
        return (pixels - mean).div_(std)

    def denormalise(self, images: Tensor) -> Tensor:
        mean, std = self._statistics(images)
        return images * std + mean

    def _statistics(self, like: Tensor) -> Tensor:
        return _on_device((tuple(self.weights.mean), tuple(self.weights.std)), like.device)[..., None, None]


@cache
def _on_device(values: tuple[tuple[float, ...], ...], device: torch.device) -> Tensor:
    """Cached, because a copy to a GPU waits for all queued work."""
    return torch.tensor(values, device=device)
