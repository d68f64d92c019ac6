"""What the `list` command shows."""

import inspect
import re
from collections.abc import Iterable
from typing import Any

from graphprompt_bench.benchmark.core.baselines import ALL_BASELINES, BASELINES
from graphprompt_bench.benchmark.core.data_options import DataOptions
from graphprompt_bench.benchmark.core.errors import BenchmarkError, unknown_name
from graphprompt_bench.benchmark.core.method import Method
from graphprompt_bench.benchmark.core.options import LogRange, TypedOptions
from graphprompt_bench.benchmark.core.overrides import describe
from graphprompt_bench.benchmark.core.registry import (
    BACKBONES,
    DATASETS,
    DISABLED,
    INPUT_KINDS,
    METHODS,
    METRICS,
    OBJECTIVES,
    canonical,
)
from graphprompt_bench.benchmark.core.settings import Settings
from graphprompt_bench.benchmark.protocols.recipes import recipe_for
from graphprompt_bench.benchmark.reporting.terminal import text_table, wrapped
from graphprompt_bench.benchmark.suites.schema import SHIPPED, shipped_suites


def catalogue(name: str | None = None) -> str:
    """Everything registered, or the details of one method, backbone or suite, or of the shared `settings`."""
    if name is None:
        return _overview()
    if canonical(name) == "settings":
        return _settings()
    if canonical(name) == ALL_BASELINES:
        return _baselines()
    if canonical(name) in shipped_suites():
        return (SHIPPED / f"{canonical(name)}.yaml").read_text(encoding="utf-8").rstrip()
    # MultiGPrompt is both a method and an objective.
    if kinds := [registry[name] for registry in (METHODS, OBJECTIVES) if name in registry]:
        return "\n\n".join(map(_details, kinds))
    if name in BACKBONES:
        return _backbone(name)
    if canonical(name) in DISABLED:
        raise BenchmarkError(f"'{name}' cannot be used. {DISABLED[canonical(name)]}")
    known = [*METHODS.names(), *BACKBONES.names(), *OBJECTIVES.names(), *shipped_suites(), "settings"]
    raise unknown_name("name", name, [*known, ALL_BASELINES])


def _overview() -> str:
    rows = []
    for name in METHODS.names():
        learner = METHODS[name]
        sites = ", ".join(learner.sites()) if issubclass(learner, Method) else "an estimator"
        rows.append([name, learner.taxonomy, sites, _runs_on(name)])
    lines = [
        f"Baselines, which `--method baselines` adds where they fit: {', '.join(BASELINES)}.",
        f"Backbones: {', '.join(BACKBONES.names())}, or timm:NAME.",
        f"Datasets: {', '.join(DATASETS.names())}, tu:NAME, metattack:GRAPH_PERCENT, or your own files.",
        f"Suites: {', '.join(shipped_suites())}.",
        f"Pre-training objectives: {', '.join(OBJECTIVES.names())}.",
        f"Metrics: {', '.join(METRICS.names())}.",
        *(f"{name} cannot be used. {reason}" for name, reason in DISABLED.items()),
        "For details: `list` with a method, a backbone, an objective, a suite, `baselines` or `settings`.",
    ]
    return "\n\n".join([text_table(["Method", "Level", "Sites", "Backbones"], rows), *map(wrapped, lines)])


def _baselines() -> str:
    rows = []
    for name in BASELINES:
        learner = METHODS[name]
        summary = inspect.cleandoc(learner.__doc__ or "").splitlines()[0]
        inputs = ", ".join(learner.modalities or ["the backbone's"])
        rows.append([name, summary, inputs, ", ".join(learner.levels)])
    return text_table(["Baseline", "What it is", "Inputs", "Samples"], rows)


def _runs_on(method: str) -> str:
    """Sizes of one family have the same sites."""
    if not METHODS[method].needs_backbone:
        return "needs none"
    able = [name for name in BACKBONES.names() if _fits(METHODS[method], BACKBONES[name])]
    if able == BACKBONES.names():
        return "all"
    if len(unable := sorted({*BACKBONES.names()} - {*able})) <= 2:
        return f"all but {' and '.join(unable)}"
    if able == [name for name in BACKBONES.names() if "image" in BACKBONES[name].modalities]:
        return "all for images"
    return " ".join(dict.fromkeys(re.sub(r"_(ti|s|m|b)$", "_*", name) for name in able))


def _fits(method: Any, backbone: Any) -> bool:
    reads_its_inputs = method.modalities is None or any(
        kind in method.modalities for kind in backbone.modalities
    )
    return reads_its_inputs and not method.missing_sites(backbone)


def _details(kind: Any) -> str:
    sections = [inspect.getdoc(kind), f"Version {kind.version}."]
    if kind.Options.model_fields:
        sections.append(_options(kind.Options, kind.Options.model_fields, getattr(kind, "defaults", {})))
    searched = [
        f"{key} from {span.low:g} to {span.high:g}" if isinstance(span, LogRange) else f"{key} in {span}"
        for key, span in getattr(kind, "search_space", {}).items()
    ]
    if searched:
        head = ", and the lr of any head" if issubclass(kind, Method) else ""
        sections.append(wrapped(f"--tune searches {', '.join(searched)}{head}."))
    return "\n\n".join(filter(None, sections))


def _backbone(name: str) -> str:
    family = BACKBONES[name]
    rows = [(tag, own.modality, own.data, own.objective) for tag, own in family.released.items()]
    tags = text_table(["Weight tag", "Inputs", "Data", "Objective"], rows)
    sections = [
        inspect.getdoc(family),
        f"Version {family.version}.",
        tags,
        "The first tag of each kind is the default.",
    ]
    return "\n\n".join(filter(None, sections if rows else sections[:2]))


def _settings() -> str:
    by_kind = {name: recipe_for("standard", inputs=name).settings for name in INPUT_KINDS.names()}
    sections = ["For every kind of input", _options(Settings, Settings.model_fields, by_kind)]
    types = {name: INPUT_KINDS[name].settings_type for name in INPUT_KINDS.names()}
    for settings_type in dict.fromkeys(types.values()):
        if own := [key for key in settings_type.model_fields if key not in Settings.model_fields]:
            kinds = ", ".join(name for name in types if types[name] is settings_type)
            sections += [f"For {kinds} inputs", _options(settings_type, own, by_kind)]
    return "\n\n".join([*sections, "Data options", _options(DataOptions, DataOptions.model_fields, {})])


def _options(
    options_type: type[TypedOptions], keys: Iterable[str], defaults: dict[Any, dict[str, Any]]
) -> str:
    rows = []
    for key in keys:
        field = options_type.model_fields[key]
        exceptions = [f"{kind}: {values[key]}" for kind, values in defaults.items() if key in values]
        meaning = field.description or ""
        default = describe({key: field.get_default(call_default_factory=True)})
        rows.append([default, f"{meaning} Default for {', '.join(exceptions)}." if exceptions else meaning])
    return text_table(["Option and default", "Meaning"], rows)
