"""Whatever is registered is tested here, with no list to keep up to date."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from sklearn.metrics import roc_auc_score

from graphprompt_bench.benchmark import create_backbone, predict, run
from graphprompt_bench.benchmark.core.data_options import DataOptions
from graphprompt_bench.benchmark.core.registry import BACKBONES, METHODS
from graphprompt_bench.benchmark.training.loader import SplitLoader
from graphprompt_bench.benchmark.training.run import PromptRun
from graphprompt_bench.datasets.sources import read_unlabelled
from support.samples import LARGER_SIZES, SMILES, prompt_methods

# A few methods use every site between them. On the deep transformers, the others are left to `-m large`.
DEEP = {"graphormer", "sat", "sat_subgraph"}
AT_EACH_SITE = {"all_in_one", "vgp", "vnt", "edgeprompt_plus", "adapter", "graphprompt", "scratch"}


def is_large(method, backbone):
    return backbone in LARGER_SIZES or (backbone in DEEP and method not in AT_EACH_SITE)


PAIRS = [
    pytest.param(method, backbone, marks=[pytest.mark.large] * is_large(method, backbone))
    for backbone in BACKBONES.names()
    for method in prompt_methods()
    # `test_graph_tasks` covers plain features, and methods that need their own pre-training.
    if not METHODS[method].missing_sites(BACKBONES[backbone])
    and BACKBONES[backbone].modalities != ("graph",)
    and not METHODS[method].needs_objective
    and "graph" in METHODS[method].levels
]


@pytest.fixture
def trained(monkeypatch):
    """Each run's predictor, and its trainable tensors as they started."""
    found, build = [], PromptRun.__init__

    def noting(self, *arguments):
        build(self, *arguments)
        found.append((self.predictor, self.predictor.snapshot()))

    monkeypatch.setattr(PromptRun, "__init__", noting)
    return found


def outputs_in_batches_of(size, model, source):
    inputs = read_unlabelled(source, model.method.backbone.modality, DataOptions()).inputs
    return torch.cat(
        [model.outputs(SplitLoader(inputs, own, model.kind)) for own in np.arange(6).reshape(-1, size)]
    )


@pytest.mark.parametrize(("method", "backbone"), PAIRS)
def test_trains_saves_reloads_and_predicts(method, backbone, molecules, pictures, trained, tmp_path):
    on_images = "image" in BACKBONES[backbone].modalities
    source, inputs = (pictures, pictures / "test") if on_images else (molecules, molecules)
    settings = (
        {"image_size": 32, "batch_size": 8} if on_images else {"most_steps": 3} if method == "relief" else {}
    )
    (result,) = run(
        method, backbone, source, weights="random", epochs=2, set=settings, out="out"
    ).itertuples()
    assert result.status == "ok", result.error
    ((model, start),) = trained
    moved = {key: not torch.equal(tensor, start[key]) for key, tensor in model.trainable().items()}
    # The probe alone moves a head, so only the other tensors show that a prompt has trained.
    beyond_head = [has_moved for key, has_moved in moved.items() if not key.startswith("method.head.")]
    assert any(beyond_head or moved.values()) == (method != "prototypes")

    before = create_backbone(backbone, "random").state_dict()
    after = model.method.backbone.state_dict()
    assert all(torch.equal(tensor, before[key]) for key, tensor in after.items()) == (
        method not in ("full", "scratch")
    )

    outputs = outputs_in_batches_of(6, model, inputs)
    torch.testing.assert_close(outputs_in_batches_of(1, model, inputs), outputs, rtol=1e-3, atol=1e-3)

    saved = tmp_path / "out" / "prompts" / f"{result.run}.safetensors"
    assert sum(tensor.numel() for tensor in load_file(saved).values()) >= result.trainable_params
    assert (result.trainable_params == 0) == (method == "prototypes")
    table = predict(saved, inputs)
    if on_images:
        np.testing.assert_allclose(table.iloc[:, 2:], outputs.softmax(1), atol=1e-5)
        assert 100 * np.mean(table.prediction == table.file.str.split("/").str[0]) == pytest.approx(
            result.test
        )
    else:
        np.testing.assert_allclose(table.y[:6], outputs.sigmoid()[:, 0], atol=1e-5)
        # Random weights can give molecules outputs so close that rounding decides their order.
        labels = np.array(["N" in smiles for smiles in SMILES[40:]])
        least, most = (100 * roc_auc_score(labels, table.y[40:] + nudge * labels) for nudge in (-1e-6, 1e-6))
        assert least - 1e-9 <= result.test <= most + 1e-9
