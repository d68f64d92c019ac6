"""Each objective's defining property. Most are checked on the graphs that it shows the backbone."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from graphprompt_bench.backbones.objectives import losses
from graphprompt_bench.backbones.objectives.augmentations import rewire
from graphprompt_bench.backbones.objectives.gca import drop_probabilities
from graphprompt_bench.backbones.objectives.mvgrl import diffusion
from graphprompt_bench.backbones.objectives.paretognn import least_norm_weights
from graphprompt_bench.benchmark import GraphBatch, create_backbone
from graphprompt_bench.benchmark.core.backbone import EncoderSize
from graphprompt_bench.benchmark.core.backbone_loading import untrained_backbone
from graphprompt_bench.benchmark.core.ops.graph_ops import are_linked
from graphprompt_bench.benchmark.core.registry import OBJECTIVES
from support.graphs import WIDTH, communities, encoder, graph, graphs, path, together
from support.samples import CLASSES, SMILES, backbone_for, batch_of

close = torch.testing.assert_close
ON_ANY_GRAPH = [name for name in OBJECTIVES.names() if "graph" in OBJECTIVES[name].modalities]
ON_ANY_BACKBONE = [name for name in ON_ANY_GRAPH if backbone_for(name, None) is None]


def objective(name, backbone="gcn", **options):
    """It lists in `seen` each batch that the backbone encodes, with the nodes that came out."""
    backbone = encoder(backbone) if isinstance(backbone, str) else backbone
    backbone.dropout = 0
    torch.manual_seed(0)
    kind = OBJECTIVES[name]
    built = kind(backbone.requires_grad_(True), CLASSES, kind.Options.parse(options))
    built.seen = spy_on(backbone)
    return built


def spy_on(backbone):
    seen, encode = [], backbone.encode_nodes

    def spy(batch, *prompt):
        nodes, batch = encode(batch, *prompt)
        seen.append((batch, nodes))
        return nodes, batch

    backbone.encode_nodes = spy
    return seen


def edges_of(batch):
    return {*map(tuple, batch.edge_index.T.tolist())}


def trained(criterion, batch, steps=60, labels=None):
    adam = torch.optim.Adam(criterion.parameters(), 0.005)
    for _ in range(steps):
        adam.zero_grad()
        criterion(batch, labels).backward()
        adam.step()
    return criterion


def backbone_and_batch(kind, folder):
    """An encoder with random weights, and four graphs for it. One is a lone node."""
    if kind == "molecule":
        return create_backbone("gin", "random"), batch_of(["C" * 14, "C", "CO" * 7, "NC" * 8], folder)
    batch = together(path(14), path(15, 1), graph(1), path(16, 2))
    if kind != "protein":
        return untrained_backbone(kind, "graph", 0, WIDTH, EncoderSize(width=16)), batch
    batch = batch._replace(
        x=torch.ones(len(batch.x), 1, dtype=torch.long),
        edge_attr=torch.randint(
            2, (batch.edge_index.shape[1], 9), generator=torch.Generator().manual_seed(0)
        ),
        center_node_idx=torch.zeros_like(batch.sizes),
    )
    return create_backbone("gcn", "random", modality="protein"), batch


@pytest.mark.parametrize(
    "backbone",
    [
        "gin",
        "gcn",
        "graphsage",
        "gat",
        "graph_transformer",
        "graphormer",
        "sat",
        "fagcn",
        "molecule",
        "protein",
    ],
)
@pytest.mark.parametrize("name", ON_ANY_BACKBONE)
def test_every_objective_trains_every_graph_backbone_or_says_why_not(name, backbone, tmp_path):
    """Only the backbone is optimised, so that a decoder or projection head cannot lower the loss for it."""
    if backbone == "protein" and "protein" not in OBJECTIVES[name].modalities:
        assert "attributes" in OBJECTIVES[name].why_not_others
        return
    # ParetoGNN weighs its losses anew at each step. On FAGCN that moves their sum more than these steps do.
    is_reweighted = (name, backbone) == ("paretognn", "fagcn")
    # GFT decodes the nearest codes, so its loss jumps where its straight-through gradient sees a slope.
    is_quantised = name == "gft"
    backbone, batch = backbone_and_batch(backbone, tmp_path)
    criterion = objective(name, backbone).train()
    before = {key: tensor.clone() for key, tensor in backbone.named_parameters()}
    adam = torch.optim.Adam(backbone.parameters(), 1e-4)
    curve = []
    for _ in range(4):
        torch.manual_seed(0)  # the same masks and negatives at every step
        loss = criterion(batch, torch.tensor([0, 1, 2, 0]))
        curve.append(loss.item())
        adam.zero_grad()
        loss.backward()
        adam.step()
    assert curve[-1] < curve[0] or is_reweighted or is_quantised
    matrices = {key: tensor for key, tensor in backbone.named_parameters() if tensor.ndim == 2}
    assert [key for key, tensor in matrices.items() if torch.equal(tensor, before[key])] == []


@pytest.mark.parametrize("name", ON_ANY_GRAPH)
def test_a_batch_of_one_lone_node_has_a_finite_loss(name):
    assert (
        objective(name, backbone_for(name, "gin")).train()(together(graph(1)), torch.tensor([0])).isfinite()
    )


def test_gppts_form_predicts_exactly_the_edges_that_it_hides(monkeypatch):
    from graphprompt_bench.backbones.objectives import edge_pred_gppt

    scored = []
    monkeypatch.setattr(
        edge_pred_gppt, "pair_scores", lambda *given: scored.append(given[2]) or losses.pair_scores(*given)
    )
    criterion, batch = objective("edge_pred_gppt"), graphs(200)
    criterion(batch, None)
    positives = {*map(tuple, torch.cat([scored[0], scored[0].flip(0)], dim=1).T.tolist())}
    assert positives
    assert edges_of(criterion.seen[0][0]) == edges_of(batch) - positives
    assert not are_linked(batch, *scored[1]).any()
    assert scored[1].shape[1] > 1.8 * scored[0].shape[1]


def test_graphprompts_form_compares_neighbourhood_sums_by_cosine():
    criterion, batch = objective("edge_pred_graphprompt"), together(graph(3, edges=[(0, 1)]))
    found = {round(criterion(batch, None).item(), 5) for _ in range(20)}
    ends = F.batch_norm(criterion.seen[0][1], None, None, training=True).sigmoid()
    # The only non-neighbour is isolated, so its neighbourhood is empty and its cosine zero.
    assert found == {0, round(-F.cosine_similarity(ends[0], ends[1], dim=0).item(), 5)}


def test_graphprompts_form_gains_nothing_from_a_gcn_that_stretches_or_shifts_its_output():
    criterion, batch = objective("edge_pred_graphprompt"), graphs(30)
    nodes = torch.randn(30, 128)
    found = []
    for output in (nodes, 20 * nodes - 5):
        criterion.nodes = lambda batch, output=output: output
        torch.manual_seed(0)
        found.append(criterion(batch, None))
    close(*found)


def test_attribute_masking_hides_hus_fraction_of_atoms_and_asks_for_their_types(tmp_path):
    criterion = objective("attr_mask", create_backbone("gcn", "random"))
    batch = batch_of(SMILES[:9], tmp_path)
    loss = criterion(batch, None)
    ((shown, nodes),) = criterion.seen
    hidden = shown.x[:, 0] == 119
    assert batch.graph_of_node[hidden].bincount().tolist() == [int(0.15 * size) + 1 for size in batch.sizes]
    close(loss, F.cross_entropy(criterion.decoder(nodes[hidden]), batch.x[hidden, 0]))


def test_context_prediction_splits_a_graph_into_a_neighbourhood_and_the_ring_that_touches_it():
    criterion = objective("context_pred")
    rings = spy_on(criterion.context_encoder)
    cycle = graph(20, edges=[(node, (node + 1) % 20) for node in range(20)])
    cycle.x[:, 0] = torch.arange(20)
    criterion(together(cycle, cycle), None)
    inner, ring = (
        {*seen[0][0].x[: seen[0][0].ptr[1], 0].long().tolist()} for seen in (criterion.seen, rings)
    )
    (centre,) = [node for node in inner if inner == {(node + step) % 20 for step in range(-2, 3)}]
    assert ring == {(centre + step) % 20 for step in (-4, -3, -2, 2, 3, 4)}
    assert len(criterion.context_encoder.layers) == 3


def test_dgi_on_one_graph_equals_pygs_and_on_many_uses_the_next_summary():
    from torch_geometric.nn import DeepGraphInfomax

    criterion, theirs = objective("dgi"), DeepGraphInfomax(128, torch.nn.Identity(), None, None)
    theirs.weight = criterion.scorer.weight
    loss = criterion(graphs(12), None)
    (clean, real), (shuffled, fake) = criterion.seen
    assert edges_of(clean) == edges_of(shuffled)
    assert not torch.equal(clean.x, shuffled.x)
    close(loss, theirs.loss(real, fake, real.mean(0).sigmoid()))

    loss, (first, second) = criterion(graphs(5, 5), None), criterion.seen[-1][1].split(5)
    pairs = (first, second), (second, first)
    close(loss, sum(theirs.loss(own, other, own.mean(0).sigmoid()) for own, other in pairs) / 2)


def test_in_argva_the_discriminator_and_the_encoder_learn_from_opposite_losses():
    criterion, batch = objective("argva").eval(), graphs(30)
    model = criterion.model
    prior = torch.randn(30, 32)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "randn_like", lambda like: prior)
        whole = torch.autograd.grad(criterion(batch, None), [*model.discriminator.parameters()])
        own = model.discriminator_loss(model.encode(criterion.nodes(batch)))
    close(whole, torch.autograd.grad(own, [*model.discriminator.parameters()]))
    latents = trained(criterion.train(), batch).eval().model.encode(criterion.nodes(batch))
    scores = latents @ latents.T
    linked = torch.zeros(30, 30).index_put(tuple(batch.edge_index), torch.ones(())) > 0
    assert scores[linked].mean() > scores[~linked].mean() + 0.5


def test_graphmae_rebuilds_masked_nodes_from_unmasked_neighbours_by_direction(monkeypatch):
    from graphprompt_bench.backbones.objectives import graphmae

    monkeypatch.setattr(graphmae, "REPLACE_PROBABILITY", 0)
    criterion, batch = objective("graphmae"), together(graph(2, edges=[(0, 1)]))
    criterion.token.data += 7
    loss = criterion(batch, None)
    ((shown, nodes),) = criterion.seen
    (masked,) = (shown.x == 7).all(1).nonzero()[:, 0].tolist()
    rebuilt = criterion.decoder(criterion.project(nodes[1 - masked]) / 2)
    close(loss, (1 - F.cosine_similarity(rebuilt, batch.x[masked], dim=0)) ** 3)


def test_dsla_learns_to_spot_the_original_and_counts_edits_exactly():
    batch = together(*(path(12, seed) for seed in range(16)))
    changed, edits = rewire(batch, 0.3)
    assert 2 * edits.sum() == len(edges_of(batch) ^ edges_of(changed)) > 0
    criterion = trained(
        objective("dsla", "gin", strength=0.6, edit_weight=0, margin_weight=0).train(), batch, 30
    )
    criterion(batch, None)
    shown, nodes = criterion.seen[-1]
    assert criterion.judge(shown.mean_pool @ nodes).view(4, 16).argmax(0).eq(0).float().mean() > 0.6


def test_dsla_shows_the_backbone_the_edges_weights():
    batch = graphs(8, 9)
    batch = batch._replace(edge_weight=torch.full((batch.edge_index.shape[1],), 3.0))
    criterion = objective("dsla")
    criterion(batch, None)
    shown, _ = criterion.seen[-1]
    close(shown.weights[: len(batch.weights)], batch.weights)


def test_graces_loss_has_negatives_in_both_views():
    first, second = torch.randn(2, 5, 4)

    def one_way(own, other):
        across, within = ((F.normalize(own) @ F.normalize(view).T / 0.4).exp() for view in (other, own))
        return -(across.diagonal() / (across.sum(1) + within.sum(1) - within.diagonal())).log().mean()

    close(losses.node_contrast(first, second, 0.4), (one_way(first, second) + one_way(second, first)) / 2)


def test_grace_drops_edges_and_whole_columns_at_each_views_rate():
    batch = GraphBatch.of(communities(600))._replace(x=torch.ones(600, 1000))
    for view, (edges, columns) in zip(objective("grace").views(batch), [(0.2, 0.3), (0.4, 0.4)], strict=True):
        assert 1 - len(view.weights) / len(batch.weights) == pytest.approx(edges, abs=0.03)
        assert view.x.std(0).eq(0).all()
        assert 1 - view.x.mean() == pytest.approx(columns, abs=0.05)


def test_gca_spares_the_edges_into_a_hub():
    star = together(graph(200, edges=[(0, leaf) for leaf in range(1, 200)]))
    receivers = objective("gca").view(star, 0.3, 0).edge_index[1]
    assert (receivers == 0).sum() == 199
    assert (receivers != 0).sum() == pytest.approx(0.4 * 199, abs=25)
    close(drop_probabilities(torch.tensor([1, np.e, np.e**2]).float(), 0.5), torch.tensor([0.7, 0.5, 0]))


def test_mvgrls_second_view_is_personalised_pagerank_under_its_own_encoder():
    torch.manual_seed(0)
    batch = together(path(5))
    steps = F.normalize(batch.adjacency @ torch.eye(5), p=1)
    exact = 0.2 * torch.linalg.inv(torch.eye(5) - 0.8 * steps)
    close(diffusion(batch, 0.2, 5000).adjacency @ torch.eye(5), exact, atol=0.03, rtol=0)
    criterion = objective("mvgrl")
    wide = spy_on(criterion.diffusion_encoder)
    criterion(batch, None)
    assert all(shown.edge_weight is None for shown, _ in criterion.seen)
    assert wide[0][0].edge_weight is not None


def test_graphcl_augments_both_views_and_leaves_the_positive_out_of_the_denominator():
    criterion, batch = objective("graphcl"), graphs(20, 30)
    criterion(batch, None)
    (fewer, _), (rewired, _) = criterion.seen
    assert fewer.sizes.tolist() == [16, 24]
    assert edges_of(rewired) - edges_of(batch)
    close(losses.graph_contrast(torch.eye(3), torch.eye(3), 0.1), torch.tensor(np.log(2) - 10).float())


def test_on_one_graph_graphcl_tells_its_nodes_from_shuffled_ones_by_the_views_summaries():
    criterion, batch = objective("graphcl"), graphs(30)
    loss = criterion(batch, None)
    (_, first), (_, second), (clean, real), (shuffled, fake) = criterion.seen
    assert torch.equal(clean.x, batch.x)
    assert edges_of(clean) == edges_of(shuffled) == edges_of(batch)
    logits = sum(
        torch.cat([real, fake]) @ criterion.scorer.weight @ view.mean(0).sigmoid() for view in (first, second)
    )
    close(loss, 2 * F.binary_cross_entropy_with_logits(logits, (torch.arange(60) < 30).float()))


def test_simgrace_anchors_on_the_noisy_view_and_learns_only_from_the_clean_one():
    criterion, batch = objective("simgrace"), graphs(6, 9, 7)
    noisy = criterion.noisy_features(batch)
    criterion.noisy_features = lambda batch: noisy
    clean = criterion.project(criterion.backbone.features(batch))
    expected = losses.graph_contrast(criterion.project(noisy).detach(), clean, 0.2)
    loss, head = criterion(batch, None), [*criterion.project.parameters()]
    close(loss, expected)
    close(torch.autograd.grad(loss, head), torch.autograd.grad(expected, head))


def test_simgrace_perturbs_a_copy_of_the_weights_and_not_the_graphs():
    criterion, batch = objective("simgrace", "gin").train(), graphs(6, 9)
    before = {key: tensor.clone() for key, tensor in criterion.backbone.state_dict().items()}
    noisy = criterion.noisy_features(batch)
    close(criterion.backbone.state_dict(), before)
    clean = criterion.backbone.features(batch)
    assert noisy.isfinite().all()
    assert not torch.allclose(noisy, clean, atol=0.01)
    close(objective("simgrace", "gin", noise=0).train().noisy_features(batch), clean)


@pytest.mark.parametrize("seed", range(3))
def test_paretos_step_harms_none_of_its_objectives(seed):
    torch.manual_seed(seed)
    gradients = F.normalize(torch.randn(5, 30) + torch.randn(30) * torch.tensor([2, 2, 2, 2, -0.3])[:, None])
    weights = least_norm_weights(gradients)
    step = weights @ gradients
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    assert weights[4] > 0.3
    assert (gradients @ step).min() > 0.95 * step @ step
    assert len(objective("paretognn").losses(graphs(9), None)) == 5


def test_each_of_multigprompts_tasks_trains_its_own_tokens():
    criterion = objective("multigprompt")
    for task, loss in enumerate(criterion.losses(graphs(30))):
        for gradient in torch.autograd.grad(loss, [*criterion.pretext().values()], retain_graph=True):
            assert gradient.any(1).tolist() == [row == task for row in range(3)]


def test_supervised_training_learns_its_targets_labels():
    data = communities()
    batch = GraphBatch.of(data)._replace(targets=torch.arange(30)[:, None])
    criterion = trained(objective("supervised"), batch, 30, data.y[:30])
    logits = criterion.classify(criterion.backbone.features(batch._replace(targets=batch.targets + 30)))
    assert (logits.argmax(1) == data.y[30:]).float().mean() > 0.8


@pytest.mark.parametrize("name", ["grace", "gca", "mvgrl", "dgi", "graphcl", "multigprompt"])
def test_contrastive_losses_keep_nothing_larger_than_the_nodes_on_a_large_graph(name):
    criterion = objective(name, untrained_backbone("gcn", "graph", 0, WIDTH, EncoderSize(width=4, depth=1)))
    nodes, sizes = torch.arange(100_000), []
    batch = together(graph(1))._replace(x=torch.randn(100_000, WIDTH), ptr=torch.tensor([0, 100_000]))
    batch = batch.add_edges(torch.stack([nodes, nodes.roll(1)]))
    with torch.autograd.graph.saved_tensors_hooks(
        lambda own: sizes.append(own.numel()) or own, lambda own: own
    ):
        assert criterion(batch, None).isfinite()
    assert max(sizes) <= 2048**2
