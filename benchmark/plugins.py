"""Users' own Python files."""

import sys
import traceback
from collections.abc import Iterable
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path

from graphprompt_bench.benchmark.core.errors import BenchmarkError, first_line
from graphprompt_bench.benchmark.core.registry import BACKBONES, DATASETS, METHODS
from graphprompt_bench.benchmark.core.storage import value_digest


def load_plugins(paths: Iterable[str | Path]) -> None:
    """Runs each file, so that its decorators register what it defines."""
    for path in map(Path, paths):
        if not path.is_file():
            raise BenchmarkError(f"No plug-in file at {path}.")
        for registry in (METHODS, BACKBONES, DATASETS):
            registry.names()  # built-ins first, so that a clash of names is laid at the plug-in's door
        name = f"plugin_{path.stem}_{value_digest(str(path.resolve()))[:8]}"
        spec = spec_from_loader(name, SourceFileLoader(name, str(path.resolve())))
        assert spec is not None
        module = sys.modules[name] = module_from_spec(spec)
        try:
            # From the source, since cached bytecode misses an edit made within the same second.
            exec(compile(path.read_bytes(), path.resolve(), "exec", dont_inherit=True), vars(module))
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f", line {frame.lineno}" for frame in frames if frame.filename == spec.origin]
            where = f"{path}{lines[-1] if lines else ''}"
            raise BenchmarkError(f"{where}: {type(error).__name__}: {first_line(error)}") from error
