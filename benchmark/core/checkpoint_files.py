"""Finds a backbone's tensors in a checkpoint, however a training script wrapped them."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.console import log
from graphprompt_bench.benchmark.core.errors import BenchmarkError, first_line

State = dict[str, Tensor]

# A file from before torch 1.6 starts with a magic number, a version, the machine's sizes and the content.
_LEGACY_PICKLES = 4
_MOVING_AVERAGE = re.compile(r"(?<![a-z])ema", re.IGNORECASE)


class DamagedCheckpointError(BenchmarkError):
    """A file that is cut short, or is no checkpoint at all."""


def read_torch_file(path: Path) -> State:
    """The state dict in a file from `torch.save`. No code that the file names is imported or run."""
    try:
        with warnings.catch_warnings(action="ignore"), _placeholders_for_classes_in(path):
            content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # A damaged pickle can raise anything.
        raise _unreadable(path, error) from error

    found = dict(_state_dicts(content, "", set()))
    if not found:
        raise BenchmarkError(
            f"{path} holds no state dict. Rebuilding a whole pickled model would run code, "
            "so save its `state_dict()` instead."
        )
    chosen = max(found, key=lambda place: _preference(place, len(found[place])))
    if sum(len(state) >= len(found[chosen]) for state in found.values()) > 1:
        log.info(f"{path.name} holds several models. Using '{chosen.removeprefix('/')}'.")
    return found[chosen]


def fitting_model[Model: nn.Module](
    from_state: Callable[[State], tuple[Model, State]], state: State, subject: str
) -> tuple[Model, State]:
    """A model on the meta device, and exactly its tensors. They may lie under a prefix, such as `model.`."""
    misfits: list[tuple[int, str]] = []
    for prefix in _prefixes(state):
        inner = {
            key.removeprefix(prefix).replace("_orig_mod.", ""): value  # `torch.compile` adds this anywhere.
            for key, value in state.items()
            if key.startswith(prefix)
        }
        with torch.device("meta"):  # Nothing is spent on initial values that the checkpoint replaces.
            model, given = from_state(inner)
        differences = _differences(model.state_dict(), given)
        if not differences:
            if len(inner) < len(state):
                log.info(f"Using the checkpoint's tensors under '{prefix}', and none of its others.")
            return model, given
        listed = "; ".join(f"{len(keys)} {kind}, such as {keys[0]}" for kind, keys in differences.items())
        count = sum(map(len, differences.values()))
        misfits.append((count, f"{subject}. Of its tensors: {listed}."))
    _, nearest = min(misfits, key=lambda misfit: misfit[0])
    raise BenchmarkError(nearest)


@contextmanager
def _placeholders_for_classes_in(path: Path) -> Iterator[None]:
    """Whatever other modules have told torch to allow is set aside too, so that imports change nothing."""
    allowed = torch.serialization.get_safe_globals()
    torch.serialization.clear_safe_globals()
    try:
        with torch.serialization.safe_globals([(_placeholder(name), name) for name in _named_classes(path)]):
            yield
    finally:
        torch.serialization.add_safe_globals(allowed)


def _named_classes(path: Path) -> list[str]:
    """The classes and functions that the file's pickles name, read without unpickling."""
    with path.open("rb") as file:
        if file.read(2) == b"PK":
            return torch.serialization.get_unsafe_globals_in_checkpoint(path)
        file.seek(0)
        read_names = torch._weights_only_unpickler.get_globals_in_pkl
        return [name for _ in range(_LEGACY_PICKLES) for name in read_names(file)]


def _placeholder(name: str) -> type:
    return _IgnoredSequence if name == "collections.deque" else _IgnoredObject


class _IgnoredObject:
    """Takes the place of a script's arguments, a config, a NumPy scalar or any other foreign object."""

    def __new__(cls, *arguments: object) -> Any:
        # Of the types in which torch's safe unpickler sets items, only a Counter can discard any state.
        placeholder: Any = Counter()
        placeholder.__setstate__ = lambda state: None
        return placeholder


class _IgnoredSequence:
    def __new__(cls, *arguments: object) -> Any:
        return []


def _unreadable(path: Path, error: Exception) -> BenchmarkError:
    message = str(error)
    if isinstance(error, PermissionError):
        return BenchmarkError(f"Cannot read {path} ({error.strerror}).")
    if "is blocked" in message or "TorchScript" in message:
        return BenchmarkError(f"{path} is not a checkpoint of plain tensors: loading it would run code.")
    if "Unsupported operand 149" in message:  # FRAME, which starts every pickle from protocol 4 on.
        return BenchmarkError(
            f"{path} uses a pickle protocol that torch cannot load safely. Save it with torch's default."
        )
    if "WeightsUnpickler error:" in message:
        reason = message.partition("WeightsUnpickler error:")[2].strip().splitlines()[0]
        return BenchmarkError(f"{path} holds an object that torch cannot load safely ({reason}).")
    reason = first_line(error).partition(". ")[0]
    return DamagedCheckpointError(f"{path} is damaged, or is not a torch checkpoint ({reason}).")


def _state_dicts(content: object, place: str, seen: set[int]) -> Iterator[tuple[str, State]]:
    """Every dict of tensors at any depth, with the keys that lead to it."""
    if id(content) in seen or not isinstance(content, dict | list | tuple):
        return
    seen.add(id(content))
    items = content.items() if isinstance(content, dict) else enumerate(content)
    tensors = {}
    for key, value in items:
        if isinstance(key, str) and isinstance(value, Tensor):
            tensors[key] = value.detach()
        yield from _state_dicts(value, f"{place}/{key}", seen)
    if tensors:
        yield place, tensors


def _prefixes(state: State) -> list[str]:
    """No prefix, and then those that hold enough of the tensors to be the backbone."""
    counts = Counter(key[: dot.end()] for key in state for dot in re.finditer(r"\.", key))
    large = [prefix for prefix, count in counts.items() if count >= len(state) / 4]
    return ["", *sorted(large, key=lambda prefix: -_preference(prefix, counts[prefix]))]


def _preference(place: str, tensors: int) -> float:
    """The model is the largest set of tensors, and the trained weights come before their moving average."""
    return tensors / 2 if _MOVING_AVERAGE.search(place) else tensors


def _differences(expected: State, given: State) -> dict[str, list[str]]:
    shared = sorted(expected.keys() & given.keys())
    differences = {
        "missing": sorted(expected.keys() - given.keys()),
        "unexpected": sorted(given.keys() - expected.keys()),
        "of another shape": [key for key in shared if expected[key].shape != given[key].shape],
    }
    return {kind: keys for kind, keys in differences.items() if keys}
