import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.backbone import ImageBackbone
from graphprompt_bench.benchmark.core.backbone_loading import RANDOM, create_backbone
from graphprompt_bench.benchmark.core.console import log, progress_bar
from graphprompt_bench.benchmark.core.data import ImageView, Inputs
from graphprompt_bench.benchmark.core.errors import BenchmarkError, unknown_name
from graphprompt_bench.benchmark.core.objective import Objective
from graphprompt_bench.benchmark.core.registry import BACKBONES, canonical, register_objective

TEACHER_BATCH = 32


@register_objective("distill")
class Distillation(Objective):
    """Feature distillation: predicts what a frozen teacher makes of each image. It needs no labels.

    Paper: "FitNets: Hints for Thin Deep Nets"
    <https://arxiv.org/abs/1412.6550>

        loss = mean (W f(augmented x) - standardised teacher(x))²

    The teacher sees each image once, unaugmented and at its own size, so an epoch costs only the student's
    time. Its features are standardised by channel: a few large ones would otherwise be most of the loss, and
    predicting the mean now scores 1. W is linear, so that a linear probe can read whatever f has learned.

    Args:
        teacher, teacher_weights: The teacher.
        teacher_size: The side of x for the teacher.

    Shapes:
        W maps the pooled features f(x) (B, C) to the teacher's, (B, D).
    """

    class Options(Objective.Options):
        teacher: str = "timm:vit_small_patch14_dinov2.lvd142m"
        """Any image backbone, as `--backbone` names it."""
        teacher_weights: str | None = None
        """One of its tags, or `random`, in place of its default weights."""
        teacher_size: int = Field(224, ge=16, le=1024)
        """The side that images are resized to for the teacher. Half the side takes a quarter of the time."""

    paper = "after Romero et al., 2015"
    modalities = ("image",)
    why_not_others = "its teacher reads images"
    damages_inputs = False

    options: Options
    backbone: ImageBackbone
    teacher: ImageBackbone

    def setup(self) -> None:
        # Not a submodule, so the teacher is neither trained nor saved.
        object.__setattr__(self, "teacher", self._load_teacher())
        self.backbone.reset_pretrained_head(0)
        self.projection = nn.Linear(self.backbone.width, self.teacher.width)

    @torch.no_grad()
    def targets(self, inputs: Inputs, samples: np.ndarray) -> np.ndarray:
        log.info(f"Encoding {len(samples):,} images with {self.options.teacher}.")
        device = self.backbone.device
        teacher = self.teacher.to(device)
        # The student's crop, so that both see the same part of each image.
        view = ImageView(self.options.teacher_size, self.backbone.weights.crop_fraction)
        starts = range(0, len(samples), TEACHER_BATCH)
        batches = inputs.batches((samples[start : start + TEACHER_BATCH] for start in starts), view)
        features = torch.empty(len(samples), teacher.width)
        with progress_bar() as bar:
            for start, pixels in zip(bar.track(starts, description="Encoding images"), batches, strict=True):
                images = teacher.normalise(pixels.to(device) / 255)
                features[start : start + len(images)] = teacher.features(images).float().cpu()
        deviation, mean = torch.std_mean(features, dim=0, correction=0)
        return features.sub_(mean).div_(deviation.where(deviation > 0, 1)).numpy()

    def forward(self, inputs: Tensor, labels: Tensor) -> Tensor:
        return F.mse_loss(self.projection(self.backbone.features(inputs)).float(), labels)

    def _load_teacher(self) -> ImageBackbone:
        name = self.options.teacher
        if name not in BACKBONES and ":" not in name:
            raise BenchmarkError(f"No backbone is named {name}. For a timm model, --set teacher=timm:{name}.")
        family = BACKBONES[name]
        if not issubclass(family, ImageBackbone):
            raise BenchmarkError(f"The teacher must read images, and {name} reads graphs.")
        # No path is taken, since a recipe would not change with the file, nor know which labels it learned.
        tag = self.options.teacher_weights or next(iter(family.released), None)
        if tag is None:
            raise BenchmarkError(f"{name} has no released weights. Choose another teacher.")
        if canonical(tag) not in (*family.released, RANDOM):
            raise unknown_name(f"{name} weight tag", tag, [*family.released, RANDOM])
        teacher = create_backbone(name, tag, offline=self.offline)
        assert isinstance(teacher, ImageBackbone)
        return teacher
