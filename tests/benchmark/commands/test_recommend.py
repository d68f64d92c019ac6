"""`--suite shortlist`, and its recommendation."""

import json
import shlex
from pathlib import Path

import pandas as pd
import pytest

from graphprompt_bench.benchmark import BenchmarkError, run
from graphprompt_bench.benchmark.cli import main
from graphprompt_bench.benchmark.core.registry import METHODS
from graphprompt_bench.benchmark.suites.schema import Suite
from support.graphs import collection, communities, write_network
from support.records import OUT, flat

TINY = {"suite": "shortlist", "seeds": 0, "epochs": 1}


def advice(**options):
    [recommendation] = run(**options).attrs["recommendations"]
    return recommendation


def on_a_large_town(*rows, seeds=(0, 1, 2)):
    """It has 100 validation nodes or more."""
    if not Path("town").exists():
        write_network(Path("town"), communities(size=1002))
    suite = {
        "backbone": "gcn",
        "recommend": True,
        "columns": {"Town": {"dataset": "town"}},
        "rows": list(rows),
    }
    return advice(suite=suite, seeds=list(seeds))


def test_every_row_names_a_real_method_and_options():
    for variant in Suite.load("shortlist").by_data.values():
        for row in variant.rows:
            assert METHODS[row.method].Options.parse(row.set) is not None


def test_the_printed_command_predicts_with_the_best_row_on_validation(molecules, capsys):
    molecules.rename("my assay.csv")
    main(
        [
            "--suite",
            "shortlist",
            "--dataset",
            "my assay.csv",
            "--seeds",
            "0",
            "--epochs",
            "1",
            "--set",
            "trees=5",
        ]
    )
    printed = capsys.readouterr().out
    runs = pd.read_csv(OUT / "runs.csv").set_index("run")
    words = shlex.split(printed.splitlines()[-1])[1:]
    assert len(runs) == len(Suite.load("shortlist").by_data["molecules"].rows)
    assert runs.val[Path(words[1]).stem] == runs.val.max()
    assert "take this as a guess" in flat(printed)
    assert main(words) == 0
    assert pd.read_csv(OUT / "predictions.csv").y.count() == 48


def test_test_scores_take_no_part(molecules):
    options = {"dataset": molecules, "method": ["linear", "wl_kernel"], **TINY}
    run(**options)
    for path in OUT.glob("records/*"):
        record = json.loads(path.read_text())
        is_probe = record["spec"]["method"]["name"] == "linear"
        record["result"] |= {"val": 61, "test": 0} if is_probe else {"val": 60, "test": 100}
        path.write_text(json.dumps(record))
    assert advice(**options).method == "Linear"


def test_a_lead_over_the_same_predictions_is_within_noise():
    rows = [
        {"label": f"Penalty {value}", "method": "sgc", "set": {"l2_penalty": value}} for value in (1, 1.001)
    ]
    assert "is within noise" in on_a_large_town(*rows).text


def test_a_lead_over_a_far_worse_row_is_beyond_noise_also_with_one_seed():
    rows = [{"label": f"{hops} hops", "method": "sgc", "set": {"hops": hops}} for hops in (0, 2)]
    assert "2 hops, with the best" in on_a_large_town(*rows).text
    assert "every other row is beyond noise" in on_a_large_town(*rows).text
    assert "beyond noise. With one seed" in on_a_large_town(*rows, seeds=[0]).text


def test_each_kind_of_data_gets_its_own_rows(pictures):
    town = write_network(Path("town"), communities())
    kinds = {"nodes": town, "graphs": {"mine": collection()}}
    for kind, dataset in kinds.items():
        plan = run(dataset=dataset, dry_run=True, **TINY)
        methods = [cell.replace(",", " ").split()[0] for cell in plan.Cell]
        assert methods == [row.method for row in Suite.load("shortlist").by_data[kind].rows]
    rows = run("linear", dataset=pictures, weights="random", set="image_size=32", **TINY)
    assert rows.backbone.tolist() == [Suite.load("shortlist").by_data["images"].backbone]


def test_a_row_that_cannot_do_the_task_is_left_out():
    town = write_network(Path("town"), communities())
    plan = run(dataset=town, set="level=link", dry_run=True, **TINY)
    assert not plan.Cell.str.contains("label_propagation").any()


def test_it_needs_data_of_one_kind(molecules, pictures):
    with pytest.raises(BenchmarkError, match="Name yours with --dataset"):
        run(**TINY)
    with pytest.raises(BenchmarkError, match="other rows for molecules than for images"):
        run(dataset=[molecules, pictures], **TINY)
