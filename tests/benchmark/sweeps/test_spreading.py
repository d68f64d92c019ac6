"""Shards, tuning and Ray."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch

from graphprompt_bench.benchmark import BenchmarkError, LogRange, predict, run
from graphprompt_bench.benchmark.core.registry import METHODS
from graphprompt_bench.benchmark.planning.request import Request
from graphprompt_bench.benchmark.sweeps import attempt, ray_cluster, sweep
from support import REPOSITORY
from support.graphs import communities, write_network
from support.records import flat, records

LINE = "--method linear gpf --backbone gcn --dataset town --weights random --seeds 0 1 2 --epochs 3"
# Kills its worker, or the worker's whole node, the first time that seed 1 trains.
DYING = """
import os, signal, pathlib, psutil, torch
from graphprompt_bench.benchmark import register_method
from graphprompt_bench.methods.graph.gpf import GPF

@register_method("dying")
class Dying(GPF):
    def setup(self):
        super().setup()
        marks = pathlib.Path({marks!r})
        if "RAY_JOB_ID" not in os.environ:
            return
        family = psutil.Process().parents()
        raylet = next(process for process in family if process.name() == "raylet")
        top = next(process for process in family if process.pid == int((marks / "top").read_text()))
        for process in top.children(recursive=True):
            try:
                listening = [c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"]
            except psutil.Error:
                continue
            with open(marks / "listening", "a") as file:
                print(*listening, sep="\\n", file=file)
        if torch.initial_seed() == 1 and not (marks / "died").exists():
            (marks / "died").write_text(os.environ["RAY_USAGE_STATS_ENABLED"])
            if {whole_node}:
                raylet.kill()
            os.kill(os.getpid(), signal.SIGKILL)
"""
# A head with no CPUs and two nodes, so that whichever node dies, the other can go on.
ON_A_CLUSTER = """
import sys
from ray.cluster_utils import Cluster
from graphprompt_bench.benchmark.cli import main

cluster = Cluster(initialize_head=True, head_node_args={
    "num_cpus": 0, "include_dashboard": False, "object_store_memory": 80_000_000,
    "_system_config": {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000},
})
for _ in range(2):
    cluster.add_node(num_cpus=1, object_store_memory=80_000_000)
try:
    sys.exit(main([*sys.argv[1:], "--ray-address", cluster.address]))
finally:
    cluster.shutdown()
"""


@pytest.fixture(autouse=True)
def town(tmp_path):
    return write_network(tmp_path / "town", communities())


def scores(out):
    return [(record.name, record.result.test, record.result.tuned) for record in records(out)]


@pytest.mark.parametrize(
    "shards", [["0/4", "1/4", "2/4", "3/4"], ["1/2", "2/2"], [f"{i}/7" for i in range(7)]]
)
def test_shards_share_out_every_run_once_and_merge_into_the_whole(shards, cli):
    folders = [f"part{index}" for index in range(len(shards))]
    assert [
        cli(f"{LINE} --shard {shard} --out {out}")[0] for shard, out in zip(shards, folders, strict=True)
    ] == [0] * len(shards)
    sizes = [len(records(out)) for out in folders]
    assert sum(sizes) == 6 and max(sizes) - min(sizes) <= 1
    assert cli(f"leaderboard {' '.join(folders)} --out merged")[0] == cli(f"{LINE} --out whole")[0] == 0
    assert scores("merged") == scores("whole")


@pytest.mark.parametrize("shard", ["3/2", "1", "a/b", "0/0"])
def test_a_bad_shard_is_refused(shard, cli):
    assert cli(f"{LINE} --shard {shard}")[::2] == (
        2,
        f"error: Invalid shard={shard}: it must read I/N, such as 3/8, with I at most N.\n",
    )


def test_every_search_space_names_its_methods_options_and_valid_values():
    for method in map(METHODS.__getitem__, METHODS.names()):
        for key, span in method.search_space.items():
            assert all(getattr(method.Options.parse({key: value}), key) == value for value in span)
            assert not isinstance(span, LogRange) or span.low < span.high


def test_tuning_gives_each_method_the_same_trials_and_runs_the_best_on_fresh_seeds(cli):
    status, printed, _ = cli(f"{LINE} --tune 7 --out tuned")
    trials, runs = records("tuned/trials"), records("tuned")
    assert status == 0 and "tuned on validation for 7 trials" in flat(printed)
    assert all(trial.result.test is None and trial.spec.seed not in (0, 1, 2) for trial in trials)
    for method in ("linear", "gpf"):
        own = [trial for trial in trials if trial.spec.method.name == method]
        best = max(
            own,
            key=lambda trial: (
                trial.result.val,
                -trial.result.curve["val_loss"][trial.result.best_epoch - 1],
            ),
        )
        assert len(own) == 7 and len({str(trial.result.curve) for trial in own}) == 7
        assert [run.result.tuned for run in runs if run.spec.method.name == method] == [best.result.tuned] * 3
    cells = pd.read_csv("tuned/leaderboard.csv")
    assert cells.seeds.tolist() == [3, 3] and "--tune 7" in cells.command[0]
    assert len(predict("tuned", "town")) == 60
    assert (
        "already done" not in cli(f"{LINE} --out tuned")[2]
        and Path("tuned/leaderboard.md").read_text().count("## ") == 2
    )


def test_tuning_ignores_test_labels_keeps_stated_options_and_resumes(monkeypatch):
    def tuned(shift, out):
        data, nodes = communities(), torch.arange(60)
        data.train_mask, data.val_mask, data.test_mask = nodes < 9, nodes.div(20).floor() == 1, nodes >= 40
        data.y[40:] = (data.y[40:] + shift) % 3
        return run(
            "gpf_plus", "gcn", data, weights="random", epochs=3, tune=8, workers=1, set={"bases": 2}, out=out
        ).tuned[0]

    assert tuned(0, "whole") == tuned(1, "shifted") and all(
        trial.spec.method.options["bases"] == 2 for trial in records("whole/trials")
    )
    calls, execute = [], attempt.execute

    def stopping(*arguments):
        calls.append(None)
        if len(calls) == 7:
            raise KeyboardInterrupt
        return execute(*arguments)

    monkeypatch.setattr(attempt, "execute", stopping)
    with pytest.raises(KeyboardInterrupt):
        tuned(0, "stopped")
    tuned(0, "stopped")
    assert (
        len(calls) == 8 + 1 + 1
        and scores("stopped/trials") == scores("whole/trials")
        and scores("stopped") == scores("whole")
    )


def test_tuning_needs_a_validation_split():
    with pytest.raises(BenchmarkError, match="needs a validation split"):
        run("gpf", "gcn", "town", weights="random", protocol="paper", shots=2, tune=2)


def test_without_ray_workers_are_a_pool(cli, monkeypatch):
    monkeypatch.setattr(sweep, "find_spec", lambda name: None)
    status, _, _ = cli(f"{LINE} --workers 2")
    assert status == 0 and len(records("results/local")) == 6
    assert "needs ray" in cli(f"{LINE} --ray-address auto")[2]


# Holds the main process's first run until another process has taken one.
WAITING = """
import os, pathlib, time
from graphprompt_bench.benchmark import register_method
from graphprompt_bench.methods.graph.gpf import GPF

@register_method("waiting")
class Waiting(GPF):
    def prepare(self, data):
        pathlib.Path(f"{os.getpid()}.pid").touch()
        deadline = time.monotonic() + 120
        while len([*pathlib.Path().glob("*.pid")]) < 2 and time.monotonic() < deadline:
            time.sleep(0.05)
"""


def test_a_sweep_of_small_runs_uses_every_core_unasked_and_changes_no_score(cli):
    Path("waiting.py").write_text(WAITING)
    line = f"--plugin waiting.py {LINE.replace('linear gpf', 'waiting')} --device cpu"
    threads = torch.get_num_threads()
    try:
        torch.set_num_threads(2)
        assert cli(line)[0] == 0
        assert torch.get_num_threads() == 2
        torch.set_num_threads(1)
        assert cli(f"{line} --workers 1 --out here")[0] == 0
    finally:
        torch.set_num_threads(threads)
    assert len([*Path().glob("*.pid")]) == 2
    assert scores("here") == scores("results/local")


def test_a_gpu_that_ray_counts_and_torch_cannot_use_is_left_alone(monkeypatch):
    monkeypatch.setattr(ray_cluster, "choose_device", lambda name: torch.device("cpu"))
    assert ray_cluster.gpus_per_run(Request(workers=2), in_cluster=1) == 0
    monkeypatch.setattr(ray_cluster, "choose_device", lambda name: torch.device("cuda"))
    assert ray_cluster.gpus_per_run(Request(workers=2), in_cluster=1) == 0.5


def test_asking_for_cuda_on_a_cluster_without_a_gpu_is_refused():
    with pytest.raises(BenchmarkError, match="Ray has none"):
        ray_cluster.gpus_per_run(Request(ray_address="auto", device="cuda"), in_cluster=0)


@pytest.mark.parametrize("whole_node", [False, True], ids=["worker", "node"])
def test_on_ray_a_death_in_mid_run_loses_nothing_and_changes_no_score(whole_node, cli, tmp_path):
    Path("dying.py").write_text(DYING.format(marks=str(tmp_path), whole_node=whole_node))
    line = f"--plugin dying.py {LINE.replace('gpf', 'dying')}"
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    command = [REPOSITORY / "run_benchmark.py", *line.split(), "--workers", "2"]
    if whole_node:
        command = ["-c", ON_A_CLUSTER, *line.split()]
        loopback_only = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
        environment |= loopback_only | {"PYTHONPATH": str(REPOSITORY / ".dev")}
    driver = subprocess.Popen([sys.executable, *command], env=environment, stderr=subprocess.PIPE, text=True)
    Path("top").write_text(str(driver.pid))
    messages = driver.communicate(timeout=400)[1]
    assert driver.returncode == 0, messages
    assert Path("died").read_text() == "0" and messages.count("test accuracy") == 6
    assert {*Path("listening").read_text().split()} <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert len([*Path("results/local/prompts").iterdir()]) == 6
    assert not [*Path("results/local").glob("unfinished/*.safetensors")]
    assert cli(f"{line} --out here")[0] == 0 and scores("here") == scores("results/local")
