"""Prompts with a parameter for each node or edge, through the interfaces that users call."""

import pytest
import torch
from torch.testing import assert_close

from graphprompt_bench.benchmark import BenchmarkError, get_prompted_model, predict, run
from graphprompt_bench.benchmark.core import graphs
from support.graphs import communities
from support.records import records

METHODS = {"uniprompt": {}, "psp": {}, "dagprompt": {"edge_weights": True}}


def trained(method, **values):
    values |= METHODS[method] | {"pretrain.epochs": 2, "pretrain.width": 16}
    return run(
        [method, "linear"], "gcn", {"made": communities()}, weights="pretrain:psp", epochs=3, set=values
    )


@pytest.mark.parametrize("method", METHODS)
def test_it_runs_on_its_own_graph_even_when_damaged_and_on_no_other(method):
    result = trained(method, noise_rate=0.4, attack_budget=0.2).iloc[0]
    assert result.status == "ok", result.error
    assert all(len(record.result.robustness) == 3 for record in records())
    saved = f"results/local/prompts/{result.run}.safetensors"
    table = predict(saved, "made")
    assert 100 * (table.prediction.astype(int) == table["sample"].astype(int) % 3).mean() == pytest.approx(
        result.test
    )
    assert len(predict(saved, communities())) == 60
    for other in (communities(seed=1), communities(63), communities().subgraph(torch.arange(60).flip(0))):
        with pytest.raises(BenchmarkError, match="cannot run on another graph"):
            predict(saved, other)


@pytest.mark.parametrize("method", METHODS)
def test_a_sampled_graph_is_refused(method, monkeypatch):
    monkeypatch.setattr(graphs, "MOST_WHOLE_NODES", 50)
    assert "whole graph" in trained(method).error[0]


def test_in_ones_own_loop_it_fits_saves_and_loads():
    data = communities()
    data.train_mask = torch.arange(60) < 9
    first, second = (
        get_prompted_model("gcn", "uniprompt", weights="random", example=data, num_classes=3, retention=0.9)
        for _ in range(2)
    )
    first.fit(data, epochs=3)
    first.save_prompt("prompt.safetensors")
    assert_close(second.load_prompt("prompt.safetensors").eval()(data), first(data))
