"""Which records share a table."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from graphprompt_bench.benchmark.core.axes import SHOTS, TRAINING, WEIGHTS
from graphprompt_bench.benchmark.core.overrides import FOR_PRETRAINING
from graphprompt_bench.benchmark.core.settings import notable_settings
from graphprompt_bench.benchmark.records.record import RunRecord
from graphprompt_bench.benchmark.suites.schema import PRETRAIN


def group[Item](items: Iterable[Item], key: Callable[[Item], Any]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[json.dumps(key(item), sort_keys=True)].append(item)
    return list(groups.values())


def group_compatible[Item](
    items: list[Item], traits_of: Callable[[Item], dict[str, Any]]
) -> list[list[Item]]:
    """Groups whose members agree on every trait that they share. An item with few can be in several."""
    alike = group(range(len(items)), lambda place: traits_of(items[place]))
    described = [(traits_of(items[places[0]]), places) for places in alike]
    groups: list[tuple[dict[str, Any], list[int]]] = []
    # Those with the most traits come first, and found the groups that the others join.
    for traits, places in sorted(described, key=lambda pair: -len(pair[0])):
        fitting = [
            own for own in groups if all(own[0].get(key, value) == value for key, value in traits.items())
        ]
        for shared, members in fitting:
            shared.update(traits)
            members.extend(places)
        if not fitting:
            groups.append((dict(traits), list(places)))
    in_order = sorted((members for _, members in groups), key=lambda members: members[0])
    return [[items[place] for place in members] for members in in_order]


def shared_settings(run: RunRecord) -> dict[str, Any]:
    """Under the paper protocol each method has its own recipe, so only what overrules it is shared."""
    protocol = run.spec.protocol
    return notable_settings(protocol.settings) if protocol.name == "standard" else run.invocation.settings


def fixed_settings(run: RunRecord, axes: set[str]) -> dict[str, Any]:
    """The shared settings that are on none of the axes."""
    if WEIGHTS in axes and "image_size" not in run.invocation.settings:  # it follows the weights
        axes = axes | {f"{TRAINING}.image_size"}
    return {key: value for key, value in shared_settings(run).items() if f"{TRAINING}.{key}" not in axes}


def fixed_pretraining(run: RunRecord, axes: set[str]) -> dict[str, str]:
    return {key: value for key, value in run.invocation.pretraining.items() if key not in axes}


def evaluation_of(run: RunRecord, axes: set[str]) -> dict[str, Any]:
    """What every run of a table has in common, even an estimator's."""
    spec = run.spec
    found = {"protocol": spec.protocol.name, "trials": spec.tuning and spec.tuning.trials}
    return found if SHOTS in axes else found | {SHOTS: spec.data.shots}


def table_key(run: RunRecord, axes: set[str]) -> list[Any]:
    """What the prompts of a table outside any suite have in common."""
    weights = None if WEIGHTS in axes else weights_family(run, axes)
    return [run.spec.backbone_name, evaluation_of(run, axes), fixed_settings(run, axes), weights]


def is_estimator(run: RunRecord) -> bool:
    """It has no training settings, so it can join any table on its data."""
    return not run.spec.protocol.settings


def with_estimators(prompts: list[RunRecord], estimators: list[RunRecord], axes: set[str]) -> list[RunRecord]:
    """A table's runs, and the estimators' on the same splits and, if they use any, the same weights."""
    columns = {(_data_key(run), _weights_key(run)) for run in prompts}
    columns |= {(data, "") for data, _ in columns}
    fitting = (run for run in estimators if (_data_key(run), _weights_key(run)) in columns)
    evaluation = evaluation_of(prompts[0], axes)
    return prompts + [run for run in fitting if evaluation_of(run, axes) == evaluation]


def weights_family(run: RunRecord, axes: set[str]) -> Any:
    """Plain features differ by dataset, so weights made the same way from each one's own data are one set."""
    weights = run.spec.weights
    if weights is None:
        return None
    is_own = weights.data.casefold() == run.spec.data.name.casefold()
    if is_own and (weights.is_released or is_pretrained_here(run)):
        return [weights.objective, weights.is_released, fixed_pretraining(run, axes)]
    if is_pretrained_here(run) and any(axis.startswith(FOR_PRETRAINING) for axis in axes):
        return [weights.name, fixed_pretraining(run, axes)]
    return weights.digest


def is_pretrained_here(run: RunRecord) -> bool:
    """Whether the run's command pre-trained its weights, so that the `pretrain.` keys shaped them."""
    weights, typed = run.spec.weights, run.invocation.weights
    if weights is None or weights.is_released or not weights.recipe:
        return False
    return not typed or typed.startswith(PRETRAIN)


def newest_versions(runs: list[RunRecord]) -> list[RunRecord]:
    """Of each row, the runs of its newest code. A plug-in's is the source that was last asked for."""
    kept = set()
    for row in group(runs, row_key):
        newest = _code_key(max(row, key=lambda run: (run.spec.versions, run.last_wanted)))
        kept |= {run.name for run in row if _code_key(run) == newest}
    return [run for run in runs if run.name in kept]


def row_key(run: RunRecord) -> list[Any]:
    spec = run.spec
    searched = spec.tuning and sorted(spec.tuning.space)
    return [spec.method.name, run.invocation.options, spec.method.auxiliary_data, searched]


def _code_key(run: RunRecord) -> tuple[Any, ...]:
    spec = run.spec
    return spec.versions, spec.method.source, spec.backbone and spec.backbone.source


def _data_key(run: RunRecord) -> tuple[str, ...]:
    data = run.spec.data
    return data.origin, data.digest, data.split_digest, run.spec.metric.name


def _weights_key(run: RunRecord) -> str:
    return run.spec.weights.digest if run.spec.weights else ""
