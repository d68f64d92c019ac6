import itertools

import pytest
import yaml

from graphprompt_bench.benchmark import run
from graphprompt_bench.benchmark.records.store import RecordStore
from support.records import records
from support.samples import write_molecules


@pytest.fixture(scope="session")
def real_record(tmp_path_factory):
    out = tmp_path_factory.mktemp("real")
    run("linear", "gin", write_molecules(out / "toy.csv"), epochs=3, out=out)
    record = records(out)[0]
    # As if it had enough validation samples to choose its epoch, like most runs.
    protocol = record.spec.protocol.replace(epoch_rule="validation")
    return record.replace(
        spec=record.spec.replace(protocol=protocol), result=record.result.replace(test_last=None)
    )


@pytest.fixture
def add_runs(real_record, tmp_path):
    """Writes variations of the real record, whose mean over two seeds is the score."""
    numbers = itertools.count()

    def add(method, score, dataset="bbbp", options=None, protocol=None, weights=None, **result):
        real, options = real_record, options or {}
        spec = real.spec.replace(
            method=real.spec.method.replace(name=method, options=options),
            data=real.spec.data.replace(name=dataset, origin=dataset, digest=dataset),
            protocol=real.spec.protocol.replace(**protocol or {}),
            backbone=real.spec.backbone.replace(weights=real.spec.weights.replace(**weights or {})),
        )
        provenance = real.provenance.replace(
            invocation=real.invocation.replace(dataset=dataset, options=options)
        )
        for seed in (0, 1):
            own = real.result.replace(**{"test": score + seed - 0.5, "test_scores": ()} | result)
            changes = {"spec": spec.replace(seed=seed), "result": own, "provenance": provenance}
            RecordStore(tmp_path).save(real.replace(name=f"{next(numbers):03}", **changes))

    return add


@pytest.fixture
def write_suite(tmp_path):
    def write(rows, **fields):
        suite = {"backbone": "gin", "columns": {"BBBP": {"dataset": "bbbp"}}, "rows": rows} | fields
        (tmp_path / "own.yaml").write_text(yaml.safe_dump(suite, sort_keys=False))
        return tmp_path / "own.yaml"

    return write
