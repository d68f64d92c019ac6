"""`run` and `predict` with a model in place of a backbone's name."""

import numpy as np
import pytest
import timm
import torch
from torch import nn
from torch.testing import assert_close
from torch_geometric import nn as gnn

from graphprompt_bench.benchmark import (
    BenchmarkError,
    create_backbone,
    evaluate,
    load_run,
    predict,
    run,
    wrap_model,
)
from support.graphs import communities
from support.pyg_models import FEATURES, WIDTH, GraphClassifier, graph, labelled_graphs, seeded_model


def sage(**changed):
    return seeded_model(gnn.GraphSAGE, FEATURES, WIDTH, 2, **{"aggr": "max", "act": "elu"} | changed)


@pytest.fixture
def mine():
    data = graph(nodes=90)
    del data.train_mask
    return {"mine": data}


def test_a_model_is_run_left_as_it_was_and_scored_again(mine):
    my_gnn = sage()
    table = run(["vgp", "gpf", "full"], backbone=my_gnn, dataset=mine, shots=5, epochs=2, out="out")
    assert list(table.status) == ["ok"] * 3
    assert_close(my_gnn.state_dict(), sage().state_dict(), rtol=0, atol=0)
    for row in table.itertuples():
        scores = evaluate(f"out/prompts/{row.run}.safetensors", "mine", backbone=sage())
        assert scores["mean"][0] == pytest.approx(row.test)


def test_a_model_is_known_by_what_it_computes(mine):
    models = sage(), sage(), sage(aggr="mean"), sage(act="relu")
    ids = [run("linear", model, mine, epochs=1).run[0] for model in models]
    assert [ids.index(one) for one in ids] == [0, 0, 2, 3]


@pytest.mark.parametrize(("given", "message"), [(None, "pass it as `backbone`"), ("mean", "another model")])
def test_predicting_needs_the_very_same_model(given, message, mine):
    run("gpf", sage(), mine, epochs=1, out="out")
    with pytest.raises(BenchmarkError, match=message):
        load_run("out", backbone=given and sage(aggr=given))


def test_a_wrapped_gcn_scores_what_the_fused_one_does():
    data = {"town": communities()}
    fused = create_backbone("gcn", "random", feature_width=data["town"].num_features)
    model = gnn.GCN(fused.feature_width, fused.width, 2)
    model.load_state_dict(fused.state_dict())
    run("vgp", "gcn", data, weights="random", epochs=3, out="fused")
    run("vgp", model, data, epochs=3, out="wrapped")
    found, expected = predict("wrapped", "town", backbone=model), predict("fused", "town")
    np.testing.assert_allclose(found.select_dtypes(float), expected.select_dtypes(float), atol=1e-4)


def test_a_model_may_be_annotated_with_types_that_only_a_type_checker_imports(mine):
    class Annotated(nn.Module):
        def __init__(self, inner: NeverImported):  # noqa: F821
            super().__init__()
            self.inner = inner

        def forward(self, x: NeverImported, edge_index: NeverImported):  # noqa: F821
            return self.inner(x, edge_index)

    annotated, plain = (run("gpf", model, mine, epochs=2).test[0] for model in (Annotated(sage()), sage()))
    assert annotated == plain


class Typed(nn.Module):
    """It embeds a vector of node types, and reads positions and edge types."""

    def __init__(self):
        super().__init__()
        self.types = nn.Embedding(3, 4)
        self.conv = gnn.RGCNConv(4 + 2, WIDTH, num_relations=2)

    def forward(self, x, edge_index, edge_type, pos):
        return self.conv(torch.cat([self.types(x), pos], dim=1), edge_index, edge_type)


def test_codes_and_further_attributes_reach_the_model_through_run():
    graphs, model = labelled_graphs(30), Typed()
    for one in graphs:
        one.pos = one.x[:, :2].clone()
        one.x = one.x[:, :3].argmax(1)
        one.edge_type = (one.edge_index[0] < one.edge_index[1]).long()
    run("linear", model, graphs, epochs=1, out="out")
    expected = [model(one.x, one.edge_index, one.edge_type, one.pos).mean(0) for one in graphs]
    assert_close(torch.tensor(load_run("out", backbone=model).embed(graphs)), torch.stack(expected))


def test_a_model_runs_on_a_graph_that_is_sampled(mine, monkeypatch):
    monkeypatch.setattr("graphprompt_bench.benchmark.core.graphs.MOST_WHOLE_NODES", 10)
    run("vgp", sage(), mine, shots=2, epochs=1, out="out")
    assert predict("out", "mine", backbone=sage()).notna().all(axis=None)


def test_a_chosen_head_is_kept_with_the_run():
    graphs, model = labelled_graphs(30), GraphClassifier()
    run("gpf", wrap_model(model, graphs[0], head=None), graphs, epochs=1, out="out")
    assert load_run("out", backbone=model).embed(graphs).shape == (30, model.classifier.out_features)


def test_a_method_that_lacks_its_site_is_left_out_with_the_reason(mine):
    table = run(["gpf", "edgeprompt"], {"smooth": gnn.APPNP(2, 0.1)}, mine, epochs=1).set_index("method")
    assert table.status["gpf"] == "ok"
    assert "passes messages 2 times" in table.error["edgeprompt"]


def test_two_models_of_one_class_need_names(mine):
    with pytest.raises(BenchmarkError, match="a name of its own"):
        run("gpf", [sage(), sage(aggr="mean")], mine)


def test_a_timm_model_is_run_and_predicts(pictures):
    model = timm.create_model("test_vit", img_size=32, depth=2)
    run("vpt", model, pictures, epochs=1, out="out")
    assert len(predict("out", pictures / "test", backbone=model)) == 6
