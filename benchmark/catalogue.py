"""What the `list` command shows."""

import inspect
import textwrap
from typing import Any

from tabulate import tabulate

from graphprompt_bench.benchmark.core.data import DataOptions
from graphprompt_bench.benchmark.core.errors import unknown_name
from graphprompt_bench.benchmark.core.options import TypedOptions
from graphprompt_bench.benchmark.core.registry import BACKBONES, DATASETS, METHODS, OBJECTIVES, canonical
from graphprompt_bench.benchmark.protocols import recipe_for
from graphprompt_bench.benchmark.reporting.records import describe
from graphprompt_bench.benchmark.suites import SHIPPED, shipped_suites
from graphprompt_bench.benchmark.training.settings import Settings


def catalogue(name: str | None = None) -> str:
    """Everything registered, or the details of one method, backbone or suite, or of the shared `settings`."""
    if name is None:
        return _overview()
    if canonical(name) == "settings":
        on_images = {"image": recipe_for("standard", inputs="image").settings}
        return f"{_options(Settings, on_images)}\n\n{_options(DataOptions, {})}"
    if canonical(name) in shipped_suites():
        return (SHIPPED / f"{canonical(name)}.yaml").read_text(encoding="utf-8").rstrip()
    if name in METHODS:
        method = METHODS[name]
        return "\n\n".join(
            filter(None, [inspect.getdoc(method), method.paper, _options(method.Options, method.defaults)])
        )
    if name in BACKBONES:
        rows = [(tag, w.modality, w.data, w.objective) for tag, w in BACKBONES[name].released.items()]
        return tabulate(
            rows, ["Weight tag (the first of each kind is the default)", "Inputs", "Data", "Objective"]
        )
    raise unknown_name("name", name, [*METHODS.names(), *BACKBONES.names(), *shipped_suites(), "settings"])


def _overview() -> str:
    backbones = BACKBONES.names()
    rows = [
        [
            name,
            ", ".join(METHODS[name].sites()),
            *("-" if METHODS[name].missing_sites(BACKBONES[backbone]) else "yes" for backbone in backbones),
        ]
        for name in METHODS.names()
    ]
    return "\n\n".join(
        [
            tabulate(rows, ["Method", "Sites before the head", *backbones]),
            textwrap.fill(
                f"Datasets: {', '.join(DATASETS.names())}, or a path to a CSV, folder or zip.", 110
            ),
            f"Suites: {', '.join(shipped_suites())}.",
            f"Pre-training objectives: {', '.join(OBJECTIVES.names())}.",
            "For details: `list METHOD`, `list BACKBONE`, `list SUITE` and `list settings`.",
        ]
    )


def _options(kind: type[TypedOptions], defaults: dict[Any, dict[str, Any]]) -> str:
    rows = [
        (
            describe({key: field.get_default(call_default_factory=True)}),
            ", ".join(f"{modality}: {values[key]}" for modality, values in defaults.items() if key in values),
            field.description or "",
        )
        for key, field in kind.model_fields.items()
    ]
    return tabulate(rows, ["Option and default", "Except for", "Meaning"], disable_numparse=True)
