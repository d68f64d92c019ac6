import pandas as pd
import pytest

from graphprompt_bench.benchmark import run
from graphprompt_bench.benchmark.commands import dry_run
from support.graphs import collection
from support.records import flat


def test_the_time_is_given_as_a_bound(cli, molecules):
    assert "At most about 0:0" in flat(
        cli(f"--method linear --backbone gin --dataset {molecules} --dry-run")[1]
    )


@pytest.mark.parametrize(
    ("method", "head_start", "fits"), [("gpf", "probe", 2), ("gpf", "random", 0), ("graphprompt", "probe", 0)]
)
def test_the_time_counts_a_probe_for_each_run_that_fits_one(method, head_start, fits, monkeypatch):
    an_hour = 3600
    monkeypatch.setattr(dry_run, "most_seconds_to_fit", lambda *sizes: an_hour)
    values = {"epochs": 1, "head_start": head_start}
    plan = run(method, "gcn", collection(), weights="random", seeds=[0, 1], set=values, dry_run=True)
    assert pd.Timedelta(plan.Time[0]).total_seconds() // an_hour == fits
