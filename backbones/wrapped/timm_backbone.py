"""Any timm model as a backbone: one that the user passes, or one that `timm:NAME` names."""

from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from graphprompt_bench.backbones.wrapped.hooks import Hooks
from graphprompt_bench.backbones.wrapped.products import called_layers, merge_updates, route_calls
from graphprompt_bench.backbones.wrapped.timm_tokens import TokenPass, has_token_sites, token_units
from graphprompt_bench.benchmark.core.backbone import Backbone, EncoderSize, ImageBackbone
from graphprompt_bench.benchmark.core.data import Modality
from graphprompt_bench.benchmark.core.download import Remote
from graphprompt_bench.benchmark.core.errors import BenchmarkError, first_line, unknown_name
from graphprompt_bench.benchmark.core.hub import HubFile
from graphprompt_bench.benchmark.core.registry import BACKBONES
from graphprompt_bench.benchmark.core.sites import LayerShape, Prompt
from graphprompt_bench.benchmark.core.weights import State, Weights

TOKEN_SITES = ("nodes", "virtual_nodes", "update")
NO_TOKENS = "only the blocks of timm's `VisionTransformer` take token prompts"


def is_timm_model(model: nn.Module) -> bool:
    return hasattr(model, "forward_features") and hasattr(model, "forward_head")


class TimmBackbone(ImageBackbone):
    """Its features are what the model's classifier would be given."""

    def __init__(self, model: Any) -> None:
        super().__init__("image")
        self.model = model
        self.width = model.head_hidden_size
        self.weights = preprocessing_of(model)
        self.image_size = self.weights.image_size
        self.refusals = {} if has_token_sites(model) else dict.fromkeys(TOKEN_SITES, NO_TOKENS)
        self.sites = tuple(site for site in ImageBackbone.sites if site not in self.refusals)  # type: ignore[misc]

    @property
    def layers(self) -> list[LayerShape]:
        if self.refusals:
            return []
        return [LayerShape(self.model.embed_dim, has_feed_forward=True)] * len(self.model.blocks)

    @property
    def pos_embed(self) -> nn.Parameter:  # type: ignore[override]
        if getattr(self.model, "pos_embed", None) is None:
            raise BenchmarkError(f"{type(self.model).__name__} has no position embedding to train.")
        return self.model.pos_embed

    @property
    def pretrained_classes(self) -> int:  # type: ignore[override]
        classifier = self.model.get_classifier()
        return classifier.out_features if isinstance(classifier, nn.Linear) else 0

    @cached_property
    def token_units(self) -> list[float]:
        """Measured on first use, by when the weights are loaded."""
        return token_units(self.model)

    def encode(self, inputs: Tensor, prompt: Prompt) -> Tensor:
        memo: dict[str, Any] = {}
        images = prompt.pixels(inputs, memo)
        layers = [layer for layer in self.model.modules() if isinstance(layer, nn.Linear | nn.Conv2d)]
        try:
            with Hooks() as hooks:
                route_calls(hooks, layers)
                merge_updates(hooks, layers)
                if set(prompt.sites()) - {"pixels"}:
                    hooks.enter_context(TokenPass(self.model, prompt, memo, self.token_units))
                return self.model.forward_head(self.model.forward_features(images), pre_logits=True)
        except AssertionError as error:  # how timm refuses a size of image
            raise BenchmarkError(
                f"{type(self.model).__name__} cannot take these images: {first_line(error)}"
            ) from error

    def linear_maps(self) -> dict[str, nn.Module]:
        """A transformer's linear layers. In other models, convolutions too."""
        kinds = (nn.Linear, nn.Conv2d) if self.refusals else (nn.Linear,)
        blank = next(self.parameters()).new_zeros(1, 3, self.image_size, self.image_size)
        with torch.no_grad():
            names = called_layers(self.model, kinds, lambda: self.features(blank))
        return {name: self.model.get_submodule(name) for name in names}

    def reset_pretrained_head(self, classes: int) -> None:
        self.model.reset_classifier(classes)

    def pretrained_logits(self, features: Tensor) -> Tensor:
        return self.model.get_classifier()(features)


def preprocessing_of(model: Any) -> Weights:
    """How timm's record of a model's weights wants its images."""
    config = getattr(model, "pretrained_cfg", {})
    # A model that was built for another size than its weights' says so in its first layer.
    built_for = getattr(getattr(model, "patch_embed", None), "img_size", None)
    size = built_for or config.get("input_size", (224,))
    return Weights(
        image_size=size[-1] if isinstance(size, tuple | list) else size,
        crop_fraction=min(1.0, config.get("crop_pct", 0.875)),
        mean=tuple(config.get("mean", (0.485, 0.456, 0.406))),
        std=tuple(config.get("std", (0.229, 0.224, 0.225))),
        name=type(model).__name__,
    )


class NamedTimmModel(TimmBackbone):
    """Builds the backbones of one name. Subclasses come from `timm_family`."""

    timm_name: ClassVar[str]
    arguments: ClassVar[dict[str, Any]]

    @classmethod
    def untrained(cls, modality: Modality, feature_width: int | None, size: EncoderSize) -> Backbone:
        return TimmBackbone(cls._create())

    @classmethod
    def from_state(cls, state: State) -> tuple[Backbone, State]:
        # Not on the meta device, since timm computes some buffers that no checkpoint holds.
        with torch.device("cpu"), torch.random.fork_rng(devices=[]):
            model = cls._create(num_classes=cls._classes_in(state))
            if _shapes(model.state_dict()) != _shapes(state) and (converted := cls._convert(state)):
                model = converted
                state = converted.state_dict()
        return TimmBackbone(model), {f"model.{key}": tensor for key, tensor in state.items()}

    @classmethod
    def _create(cls, **arguments: Any) -> Any:
        import timm

        return timm.create_model(cls.timm_name, **cls.arguments, **arguments)

    @classmethod
    def _classes_in(cls, state: State) -> int:
        import timm

        names = timm.get_pretrained_cfg_value(cls.timm_name, "classifier") or "head"
        return len(state.get(f"{names if isinstance(names, str) else names[0]}.weight", ()))

    @classmethod
    def _convert(cls, state: State) -> Any:
        """timm's own loader knows the key names of the original authors' checkpoints."""
        if not state:  # which timm would answer by downloading its own weights
            return None
        try:
            model, again = (
                cls._create(pretrained=True, pretrained_cfg_overlay={"state_dict": dict(state)})
                for _ in range(2)
            )
        except Exception:  # the caller then says which tensors do not fit
            return None
        # For some models timm overlooks missing tensors. Those stay random, and so differ between the two.
        return model if all(map(torch.equal, model.parameters(), again.parameters(), strict=True)) else None


def timm_family(name: str) -> type[Backbone]:
    """The backbone of a name such as `resnet18.a1_in1k`. Without a tag, it has timm's default weights."""
    import timm
    from timm.models.vision_transformer import VisionTransformer

    architecture, _, tag = name.partition(".")
    if not timm.is_model(architecture):
        nearest = get_close_matches(architecture, timm.list_models(), n=1)
        hint = f"Did you mean 'timm:{nearest[0]}'?" if nearest else "`timm.list_models()` has the names."
        raise BenchmarkError(f"timm has no model '{architecture}'. {hint}")
    tagged = timm.list_pretrained(f"{architecture}.*")
    if tag and name not in tagged:
        raise unknown_name(f"tag of timm's {architecture}", tag, [one.partition(".")[2] for one in tagged])
    with torch.random.fork_rng(devices=[]):
        model = _outline(name)
    config = model.pretrained_cfg
    if config["input_size"][0] != 3 or config["input_size"][1] != config["input_size"][2]:
        raise BenchmarkError(f"timm:{name} takes inputs of {config['input_size']}, not square RGB images.")

    outline = TimmBackbone(model)
    source = _source(config)
    weights = replace(outline.weights, source=source, data=f"as timm's {architecture}.{config.get('tag')}")
    any_size = {"dynamic_img_size": True, "dynamic_img_pad": True}
    attributes = {
        "__doc__": f"timm's {name}.",
        "__module__": __name__,
        "timm_name": name,
        "arguments": any_size if isinstance(model, VisionTransformer) else {},
        "sites": outline.sites,
        "refusals": outline.refusals,
        "released": {} if source is None else {config.get("tag") or "default": weights},
    }
    return type("NamedTimmModel", (NamedTimmModel,), attributes)


BACKBONES.register_family("timm", timm_family)


def _outline(name: str) -> Any:
    """The model without any values, if it can be built so."""
    import timm

    try:
        with torch.device("meta"):
            return timm.create_model(name)
    except RuntimeError, NotImplementedError:  # some read a tensor's values as they are built
        return timm.create_model(name)


def _source(config: dict[str, Any]) -> Remote | None:
    if repository := config.get("hf_hub_id"):
        return HubFile.of(repository)
    return Remote(config["url"]) if config.get("url") else None


def _shapes(state: State) -> dict[str, torch.Size]:
    return {key: tensor.shape for key, tensor in state.items()}
