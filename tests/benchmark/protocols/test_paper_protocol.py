from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from timm.scheduler import CosineLRScheduler

from graphprompt_bench.benchmark import Task, create_backbone, predict, run
from graphprompt_bench.benchmark.core.registry import METHODS
from graphprompt_bench.benchmark.core.settings import ImageSettings, Settings
from graphprompt_bench.benchmark.protocols.recipes import recipe_for
from graphprompt_bench.benchmark.suites.schema import Suite
from graphprompt_bench.benchmark.training.optimiser import Optimiser, Trained, schedule_factor
from graphprompt_bench.benchmark.training.predictor import configured
from support.records import record_of
from support.samples import write_molecules

OUT = Path("results/local")


def test_all_three_scores_are_recorded_and_each_source_shows_its_own(tmp_path):
    noise = write_molecules(tmp_path / "noise.csv", [index // 3 % 2 for index in range(48)])
    gpf, vgp, full = run(
        ["gpf", "vgp_released", "full"], "gin", noise, weights="zinc_edgepred", protocol="paper", epochs=6
    ).itertuples()
    for row in (gpf, vgp, full):
        curve = record_of(row).result.curve["test"]
        expected = [curve[row.best_epoch - 1], curve[-1], max(curve)]
        assert [row.test, row.test_last, row.test_best_on_test] == pytest.approx(expected, abs=1e-3)
    board = (OUT / "leaderboard.md").read_text()
    assert vgp.test_best_on_test > vgp.test and "★" not in board
    for cell in (f"{gpf.test_last:.2f} (1, last epoch)", f"{vgp.test_best_on_test:.2f} (1, best on test)"):
        assert cell in board
    assert f"{full.test:.2f} (1)" in board


def test_test_labels_change_no_prediction_here_either(tmp_path):
    tables = [
        write_molecules(tmp_path / f"{name}.csv", [(index + flip * (index >= 40)) % 2 for index in range(48)])
        for flip, name in enumerate(["plain", "flipped"])
    ]
    runs = run("vgp_released", "gin", tables, protocol="paper", epochs=4).run
    first, second = (predict(OUT / "prompts" / f"{name}.safetensors", tables[0]) for name in runs)
    assert first.equals(second)


def test_the_standard_protocol_scores_the_test_part_once(molecules):
    (row,) = run("gpf", "gin", molecules, epochs=2).itertuples()
    assert "test" not in record_of(row).result.curve and row.test_best_on_test is None


# The baselines that we add to the table have no source, and so no recipe.
PUBLISHED_ROWS = [row for row in Suite.load("table1").rows if row.method not in ("scratch", "lora")]


@pytest.mark.parametrize("row", PUBLISHED_ROWS, ids=lambda row: f"{row.method}-{row.backbone}")
def test_every_row_of_table_1_trains_by_its_recipe_and_reloads(row, pictures):
    backbone, small = "vit_ti" if row.backbone else "vig_ti", {"image_size": 32, "batch_size": 4}
    (result,) = run(
        row.method, backbone, pictures, weights="random", protocol="paper", epochs=1, set=small
    ).itertuples()
    assert result.status == "ok", result.error
    table = predict(OUT, pictures / "test")
    assert 100 * (table.prediction == table.file.str.split("/").str[0]).mean() == pytest.approx(result.test)
    saved = " ".join(load_file(OUT / "prompts" / f"{result.run}.safetensors"))
    if backbone == "vig_ti":
        assert "stem.convs.1.running_mean" in saved and ("pos_embed" in saved) != ("position_offset" in saved)


def test_gpfs_head_and_bases_follow_the_dataset():
    recipe = recipe_for("paper", inputs="molecule", backbone="gin", method="gpf_plus", dataset="clintox")
    assert (recipe.settings["head_depth"], METHODS["gpf_plus"].Options.parse(recipe.options).bases) == (3, 20)


@pytest.mark.parametrize(
    ("shots", "method", "expected"),
    [("none", "gpf", (3, None)), ("unstated", "gpf", (4, None)), ("total_scaffolds", "gpf_plus", (3, 10))],
)
def test_gpfs_few_shot_runs_have_their_own_head_and_bases(shots, method, expected):
    recipe = recipe_for("paper", inputs="molecule", method=method, dataset="clintox", shots=shots)
    assert (recipe.settings["head_depth"], recipe.options.get("bases")) == expected


def test_gpfs_few_shot_ppi_runs_take_graphs_in_total_at_a_lower_rate():
    recipe = recipe_for("paper", inputs="protein", method="gpf", dataset="ppi", shots="unstated")
    assert recipe.data == {"shot_rule": "total"}
    assert recipe.settings["lr"] == recipe.options["prompt_lr"] == 1e-4


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ({"inputs": "protein", "method": "vgp_released"}, {"head_depth": 1}),
        ({"inputs": "molecule", "method": "vgp_released"}, {"head_depth": 2}),
        ({"inputs": "molecule", "method": "relief"}, {"batch_size": 128}),
        ({"backbone": "vit_b", "method": "linear"}, {"batch_size": 1024}),
        ({"backbone": "vit_b", "method": "full"}, {"weight_decay": 0.01, "batch_size": 384, "warm_up": 0.05}),
        ({"backbone": "vit_b", "method": "insvp"}, {"mixup": 0.5, "label_smoothing": 0.1}),
        ({"backbone": "vit_b", "method": "insvp"}, {"normalisation": "imagenet", "weight_decay": 0.001}),
        ({"backbone": "vit_b", "method": "insvp", "dataset": "gtsrb"}, {"lr": 0.002, "weight_decay": 0.07}),
        ({"backbone": "vit_b", "method": "autovp"}, {"batch_size": 128, "crop_fraction": 1}),
    ],
)
def test_a_recipe_has_its_sources_settings(case, expected):
    settings = recipe_for("paper", **case).settings
    assert {key: settings.get(key) for key in expected} == expected


@pytest.mark.parametrize("dataset", [column.dataset for column in Suite.load("table1").columns.values()])
@pytest.mark.parametrize("method", ["dam_vp", "insvp"])
def test_these_sources_train_the_head_and_the_prompt_at_one_rate(method, dataset):
    recipe = recipe_for("paper", backbone="vit_b", method=method, dataset=dataset)
    rates = {rate for name, rate in recipe.options.items() if name.endswith("_lr")}
    assert rates == {ImageSettings.parse(recipe.settings).lr}


def test_dam_vps_steps_have_no_momentum():
    settings = ImageSettings.parse(recipe_for("paper", backbone="vit_b", method="dam_vp").settings)
    weight = torch.zeros(1, requires_grad=True)
    optimiser = Optimiser([Trained(weight, 1.0, decays=False)], settings, steps_per_epoch=1)
    optimiser.step(weight.sum())
    after_one_step = weight.item()
    optimiser.step(0 * weight.sum())
    assert weight.item() == after_one_step < 0


def test_autovps_code_reports_its_best_test_score_of_every_tenth_epoch():
    recipe = recipe_for("paper", backbone="vit_b", method="autovp")
    assert (recipe.epoch_rule, recipe.settings["test_every"]) == ("best_on_test", 10)


def test_pronogs_suite_keeps_the_last_of_200_steps_as_its_source_does():
    settings = Suite.load("pronog").set
    assert settings["choose_from"] == settings["epochs"] == 200


def test_a_pair_without_a_source_is_unsupported(cli, pictures):
    line = "--method gppt --backbone vit_ti --weights random --dataset colours --protocol paper"
    assert "no recipe for gppt on vit_ti" in cli(line)[2]


def test_vgps_schedule_is_timms():
    optimiser = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 1e-3)
    timms = CosineLRScheduler(optimiser, 100, lr_min=1e-6, warmup_t=3, warmup_lr_init=1e-5)
    settings = Settings(schedule="timm_cosine", epochs=110)
    for epoch in range(110):
        timms.step(epoch)
        rates = [1e-3 * schedule_factor(settings, 770, 7 * epoch + step) for step in (0, 6)]
        assert rates == pytest.approx([optimiser.param_groups[0]["lr"]] * 2)


@pytest.mark.parametrize("seed", range(6))
def test_mixed_labels_have_the_images_own_shares(seed):
    kind = configured(create_backbone("vig_ti", "random"), {"mixup": 1, "label_smoothing": 0.2})
    torch.manual_seed(seed)
    images = torch.tensor([0.0, 1.0])[:, None, None, None].repeat(1, 3, 16, 16)
    mixed, targets = kind.mix(images, torch.tensor([0, 1]), Task("multiclass", ("a", "b")))
    torch.testing.assert_close(targets[:, 1], 0.8 * mixed.mean((1, 2, 3)) + 0.1)
