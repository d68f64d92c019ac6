"""One JSON file a run: the only stored truth, from which every table is derived."""

import json
import re
import shlex
from pathlib import Path
from typing import Any

from graphprompt_bench.benchmark.core.console import say
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.storage import write_text

Record = dict[str, Any]
RECORD_FORMAT = 1


def run_name(record: Record) -> str:
    """The stem of a run's files. Its `id` is a hash of everything that decides the result."""
    words = f"{record['method']}-{record['backbone']}-{record['dataset']['name'][:40]}-seed{record['seed']}"
    return re.sub(r"[^\w.-]", "_", words, flags=re.ASCII) + f"-{record['id']}"


def record_path(out: Path, record: Record) -> Path:
    return out / "records" / f"{run_name(record)}.json"


def prompt_path(out: Path, record: Record) -> Path:
    return out / "prompts" / f"{run_name(record)}.safetensors"


def write_record(out: Path, record: Record) -> None:
    write_text(record_path(out, record), json.dumps({"format": RECORD_FORMAT, **record}) + "\n")


def read_record(path: Path) -> Record | None:
    """None if the file is absent or damaged, so that its run counts as not done."""
    try:
        record = json.loads(path.read_bytes())
        newer = record["format"] > RECORD_FORMAT
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        say(f"Ignoring {path}: it is not a whole run record.")
        return None
    if newer:
        raise BenchmarkError(f"{path} was written by a newer graphprompt-bench. Upgrade to read it.")
    return record


def finished_record(out: Path, record: Record) -> Record | None:
    """The stored record of this run, if it succeeded."""
    stored = read_record(record_path(out, record))
    return stored if stored and stored["status"] == "ok" else None


def read_records(*folders: Path) -> list[Record]:
    """The folders' records, oldest first."""
    found = (read_record(path) for folder in folders for path in sorted(folder.glob("records/*.json")))
    ordered = sorted(filter(None, found), key=lambda record: (record["status"] == "ok", record["finished"]))
    return sorted(
        {record["id"]: record for record in ordered}.values(), key=lambda record: record["finished"]
    )


def describe(values: dict[str, Any]) -> str:
    """Options as a user would type them."""
    texts = (
        json.dumps(value) if value is None or isinstance(value, bool) else value for value in values.values()
    )
    return " ".join(f"{key}={text}" for key, text in zip(values, texts, strict=True))


def changed_options(record: Record) -> dict[str, Any]:
    return {key: record["options"][key] for key in record["changed_options"]}


def command_for(record: Record, seeds: list[int]) -> str:
    """The command that repeats a run, for these seeds."""
    typed = record["typed"]
    values = record["stated_settings"] | typed["data_options"] | changed_options(record)
    return command_line(
        method=record["method"],
        backbone=record["backbone"],
        dataset=typed["dataset"],
        weights=typed["weights"],
        protocol=record["protocol"],
        shots=record["shots"],
        seeds=seeds,
        plugin=typed["plugin"],
        set=[describe({key: value}) for key, value in values.items()],
    )


def command_line(**options: Any) -> str:
    words = ["graphprompt-bench"]
    for flag, value in options.items():
        if value:
            words += [f"--{flag}", *map(str, value if isinstance(value, list) else [value])]
    return shlex.join(words)


def method_label(record: Record) -> str:
    changed = describe(changed_options(record))
    return f"{record['method']} ({changed})" if changed else record["method"]


def flatten(record: Record) -> dict[str, Any]:
    """A run as a row of `runs.csv`."""
    dataset = record["dataset"]
    return {
        "method": record["method"],
        "backbone": record["backbone"],
        "weights": record["weights"]["name"],
        "dataset": dataset["name"],
        **{key: record.get(key) for key in ("protocol", "seed", "metric", "val", "test")},
        **{f"n_{part}": dataset[f"n_{part}"] for part in ("train", "val", "test")},
        **{key: record.get(key) for key in ("trainable_params", "seconds", "best_epoch", "shots", "status")},
        **{key: record.get(key) for key in ("test_last", "test_best_on_test", "error")},
        "options": describe(record["options"]),
        "settings": describe(record["settings"]),
        "run": run_name(record),
    }
