import copy
import pickle

import pytest
import timm
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch.testing import assert_close
from torch.utils.data import DataLoader as TensorLoader
from torch.utils.data import TensorDataset
from torch_geometric import nn as gnn
from torch_geometric.loader import DataLoader

from graphprompt_bench.benchmark import BenchmarkError, Method, create_backbone, get_prompted_model
from graphprompt_bench.benchmark.core.registry import METHODS
from support.pyg_models import FEATURES, MODELS, WIDTH, batch, graph, labelled_graphs, seeded_model
from support.samples import SMILES, batch_of, images, randomise

GRAPH_METHODS, IMAGE_METHODS = (
    [
        name
        for name in METHODS.names()
        if issubclass(METHODS[name], Method) and not METHODS[name].needs_objective
        if "graph" in METHODS[name].levels
        if not {*METHODS[name].sites(), *METHODS[name].needs} & lacking
    ]
    for lacking in ({"pixels", "global_attention"}, {"graph", "messages", "readout", "global_attention"})
)


def prompted(method, model="gin", **options):
    return get_prompted_model(seeded_model(MODELS[model]), method, example=graph(), num_classes=3, **options)


def small_vit():
    return seeded_model(timm.create_model, "test_vit", img_size=32, depth=2, init_values=0.5)


@pytest.mark.parametrize("method", ["gpf", "edgeprompt_plus", "vgp", "lora"])
@pytest.mark.parametrize("name", MODELS)
def test_a_users_model_trains_and_stays_bit_identical(name, method, capsys):
    my_gnn, data = seeded_model(MODELS[name]), graph()
    next(my_gnn.parameters()).requires_grad_(False)
    before = copy.deepcopy(my_gnn)

    model = get_prompted_model(my_gnn, method, example=data, num_classes=3)
    start = copy.deepcopy(model.method.state_dict())
    losses = model.fit(data, epochs=12)

    assert losses[-1] < losses[0]
    assert all(not torch.equal(own, start[key]) for key, own in model.method.state_dict().items())
    for after in (my_gnn, model.backbone.model):
        assert_close(after.state_dict(), before.state_dict(), rtol=0, atol=0)
    assert [own.requires_grad for own in my_gnn.parameters()] == [
        own.requires_grad for own in before.parameters()
    ]
    assert all(module.training for module in my_gnn.modules())
    assert capsys.readouterr() == ("", "")


def test_full_fine_tuning_trains_a_copy():
    my_gnn = seeded_model(MODELS["gin"])
    get_prompted_model(my_gnn, "full", example=graph(), num_classes=3).fit(graph(), epochs=2)
    assert_close(my_gnn.state_dict(), seeded_model(MODELS["gin"]).state_dict(), rtol=0, atol=0)


def assert_trains_saves_and_loads(build, loader, inputs):
    trained = build()
    trained.fit(loader, epochs=2)
    trained.save_prompt("prompt.safetensors")
    assert_close(build().load_prompt("prompt.safetensors").eval()(inputs), trained(inputs))
    resumed = build()
    resumed.load_state_dict(trained.state_dict())
    assert_close(resumed.eval()(inputs), trained(inputs))


@pytest.mark.parametrize("method", GRAPH_METHODS)
def test_every_graph_method_fits_saves_and_loads(method):
    options = {"most_steps": 2} if method == "relief" else {}
    loader = DataLoader(labelled_graphs(), batch_size=5, shuffle=True)
    assert_trains_saves_and_loads(lambda: prompted(method, "sage", level="graph", **options), loader, batch())


@pytest.mark.parametrize("method", IMAGE_METHODS)
def test_every_image_method_fits_saves_and_loads(method):
    loader = TensorLoader(TensorDataset(images(6), torch.arange(6) % 3), batch_size=3, shuffle=True)
    assert_trains_saves_and_loads(
        lambda: get_prompted_model(small_vit(), method, num_classes=3), loader, images()
    )


def test_a_prompt_file_holds_the_prompt_and_the_head_alone():
    prompted("gpf").save_prompt("prompt.safetensors")
    assert sum(own.numel() for own in load_file("prompt.safetensors").values()) == FEATURES + 3 * (WIDTH + 1)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [("gat", {}, "other weights or layers"), ("gin", {"alpha": 0.5}, "alpha=0.2, not 0.5")],
)
def test_a_prompt_is_refused_by_another_model(model, options, message):
    prompted("vgp").save_prompt("prompt.safetensors")
    with pytest.raises(BenchmarkError, match=message):
        prompted("vgp", model, **options).load_prompt("prompt.safetensors")


def test_a_method_that_needs_data_says_so():
    with pytest.raises(BenchmarkError, match=r"prepare\(loader\)"):
        prompted("gppt")(graph())


def test_an_optimiser_made_before_prepare_trains_what_prepare_makes():
    model, data = prompted("gppt"), graph()
    optimiser = torch.optim.AdamW(model.parameters(), lr=0.1)
    prepared = model.prepare(data).method.tokens.detach().clone()
    model.training_step(data).backward()
    optimiser.step()
    assert not torch.equal(model.method.tokens, prepared)


def test_class_means_follow_the_labels_of_a_loader_that_shuffles():
    loader = DataLoader(labelled_graphs(), batch_size=5, shuffle=True)
    shuffled = prompted("prototypes", level="graph").prepare(loader)
    assert_close(shuffled.method.means, prompted("prototypes", level="graph").prepare(batch(12)).method.means)


def test_only_the_training_masks_labels_are_learned():
    data, relabelled = graph(), graph()
    relabelled.y[~data.train_mask] = 0
    assert prompted("graphprompt").fit(data, epochs=3) == prompted("graphprompt").fit(relabelled, epochs=3)


def test_nodes_without_a_training_mask_are_refused():
    data = graph()
    del data.train_mask
    with pytest.raises(BenchmarkError, match="train_mask"):
        prompted("gpf").fit(data, epochs=1)


def test_a_loop_that_calls_the_epoch_hooks_equals_fit():
    fitted, looped, data = prompted("graphprompt_plus"), prompted("graphprompt_plus"), graph()
    fitted.fit(data, epochs=3)
    optimiser = torch.optim.Adam(looped.prepare(data).parameter_groups())
    for epoch in range(3):
        looped.start_epoch(epoch, 3, data)
        optimiser.zero_grad()
        looped.loss(looped(data)[data.train_mask], data.y[data.train_mask]).backward()
        optimiser.step()
        looped.end_epoch()
    assert_close(looped.state_dict(), fitted.state_dict())


@pytest.mark.parametrize(("method", "advice"), [("graphprompt_plus", "start_epoch"), ("relief", "`fit`")])
def test_a_loop_that_would_skip_a_methods_own_work_is_refused(method, advice):
    with pytest.raises(BenchmarkError, match=advice):
        prompted(method, level="graph").prepare(batch())(batch())


def test_train_mode_leaves_the_frozen_models_dropout_and_statistics_off():
    model = prompted("gpf")
    assert_close(model.train()(graph()), model.eval()(graph()))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
@pytest.mark.parametrize("method", ["vgp", "lora"])
def test_a_copy_is_equal_and_independent(method, duplicate):
    model = prompted(method, "gat")
    randomise(model.method)
    copied, expected = duplicate(model), model(graph())
    randomise(model)
    assert_close(copied(graph()), expected)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-5), (torch.bfloat16, 0.1)])
@pytest.mark.parametrize("method", ["vgp", "edgeprompt_plus", "lora"])
def test_to_reaches_the_frozen_model(method, dtype, tolerance):
    model, data = prompted(method, "gat", level="graph"), batch()
    expected = model(data)
    data.x = data.x.to(dtype)
    assert_close(model.to(dtype)(data), expected.to(dtype), rtol=0, atol=tolerance)


@pytest.mark.parametrize("method", ["vgp", "edgeprompt_plus"])
def test_compiling_keeps_the_prompt(method):
    model = prompted(method, "gat")
    randomise(model.method)
    assert_close(torch.compile(model, backend="eager")(graph()), model(graph()))


def test_links_are_scored_from_the_edge_label_index():
    data = graph()
    data.edge_label_index = torch.tensor([[0, 1, 2], [5, 6, 7]])
    data.edge_label = torch.tensor([1.0, 0, 1])
    model = get_prompted_model(MODELS["sage"](), "gpf", example=data, num_classes=1, task="multilabel")
    expected = F.binary_cross_entropy_with_logits(model(data)[:, 0], data.edge_label)
    assert_close(model.training_step(data), expected)


def test_our_own_backbones_are_taken_by_name_or_as_they_are(tmp_path):
    molecules = batch_of(SMILES[:4], tmp_path)
    named = get_prompted_model("gin", "vgp", num_classes=2, task="regression")
    named.fit((molecules, torch.ones(4, 2)), epochs=2)
    named.save_prompt("prompt.safetensors")
    passed = get_prompted_model(create_backbone("gin"), "vgp", num_classes=2, task="regression")
    assert_close(passed.load_prompt("prompt.safetensors")(molecules), named(molecules))


@pytest.mark.parametrize(
    ("model", "method", "message"),
    [
        (lambda: gnn.APPNP(2, 0.1), "edgeprompt", "messages site.*passes messages 2 times"),
        (lambda: timm.create_model("test_resnet"), "vpt", "only the blocks of timm's"),
    ],
)
def test_a_method_that_needs_a_missing_site_is_refused_with_the_reason(model, method, message):
    with pytest.raises(BenchmarkError, match=message):
        get_prompted_model(model(), method, example=batch(), num_classes=3)
