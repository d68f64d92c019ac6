import pytest

from graphprompt_bench.benchmark.cli import main
from graphprompt_bench.benchmark.core.registry import BACKBONES, DATASETS, METHODS
from support.samples import write_images, write_molecules


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """Each test runs in an empty folder, and what it registers is forgotten afterwards."""
    monkeypatch.chdir(tmp_path)
    for registry in (METHODS, BACKBONES, DATASETS):
        registry.names()
        monkeypatch.setattr(registry, "_entries", dict(registry._entries))


@pytest.fixture
def molecules(tmp_path):
    return write_molecules(tmp_path / "assay.csv")


@pytest.fixture
def pictures(tmp_path):
    return write_images(tmp_path / "colours")


@pytest.fixture
def cli(capsys):
    """Runs a command line, and returns its exit status, output and messages."""

    def call(line):
        status = main(line.split())
        return status, *capsys.readouterr()

    return call
