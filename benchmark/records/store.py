"""An output folder's records and saved prompts."""

import gzip
import json
import zlib
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from safetensors import SafetensorError, safe_open

from graphprompt_bench.benchmark.core.console import log
from graphprompt_bench.benchmark.core.errors import BenchmarkError, first_line
from graphprompt_bench.benchmark.core.storage import write_bytes, write_text
from graphprompt_bench.benchmark.records.format1 import migrate_record
from graphprompt_bench.benchmark.records.record import RECORD_FORMAT, RunRecord, run_name
from graphprompt_bench.benchmark.records.spec import RunSpec

ARCHIVE = "records.jsonl.gz"


class RecordStore:
    """Each run has a file in `records/`, until `pack` gathers those into one compressed file."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @property
    def exists(self) -> bool:
        return (self.folder / "records").is_dir() or (self.folder / ARCHIVE).is_file()

    def record_path(self, name: str) -> Path:
        return self.folder / "records" / f"{name}.json"

    def model_path(self, name: str) -> Path:
        return self.folder / "prompts" / f"{name}.safetensors"

    def records(self) -> list[RunRecord]:
        """All of them, oldest first."""
        return self._with_archived(record for _, record in self._loose())

    def find(self, name: str) -> RunRecord | None:
        loose, archived = read_record(self.record_path(name)), self._archived.get(name)
        return loose if loose and _supersedes(loose, archived) else archived

    def finished(self, spec: RunSpec) -> RunRecord | None:
        """The run's record, if it succeeded and can be used. Only a trial needs no saved model."""
        record = self.find(run_name(spec))
        if record is None or record.result.status != "ok":
            return None
        return record if spec.is_trial or self.has_model(record.name) else None

    def has_model(self, name: str) -> bool:
        try:
            with safe_open(self.model_path(name), "numpy"):
                return True
        except OSError, SafetensorError:
            return False

    def save(self, record: RunRecord, model: bytes | None = None) -> None:
        """The model goes first, so that no record is ever without it. A failure never replaces a success."""
        if model is not None:
            write_bytes(self.model_path(record.name), model)
        if _supersedes(record, self.find(record.name)):
            write_text(self.record_path(record.name), _as_line(record))

    def merge(self, other: RecordStore) -> None:
        """Copies the other folder's runs, with their saved prompts, except those that are whole here."""
        for record in other.records():
            own = self.find(record.name)
            brings_model = other.has_model(record.name) and not self.has_model(record.name)
            if brings_model or own is None or own.result.status != "ok":
                self.save(record, other.model_path(record.name).read_bytes() if brings_model else None)

    def pack(self) -> None:
        """Moves the records into one file. One that is written meanwhile stays in `records/`."""
        loose = dict(self._loose())
        lines = "".join(map(_as_line, self._with_archived(loose.values())))
        write_bytes(self.folder / ARCHIVE, gzip.compress(lines.encode(), mtime=0))
        vars(self).pop("_archived", None)
        for path, record in loose.items():
            if read_record(path) == record:
                path.unlink()

    def _with_archived(self, loose: Iterable[RunRecord]) -> list[RunRecord]:
        by_name = dict(self._archived)
        for record in loose:
            if _supersedes(record, by_name.get(record.name)):
                by_name[record.name] = record
        return sorted(by_name.values(), key=lambda record: record.provenance.finished)

    def _loose(self) -> Iterator[tuple[Path, RunRecord]]:
        for path in sorted(self.folder.glob("records/*.json")):
            if record := read_record(path):
                yield path, record

    @cached_property
    def _archived(self) -> dict[str, RunRecord]:
        path = self.folder / ARCHIVE
        if not path.is_file():
            return {}
        try:
            with gzip.open(path) as lines:
                records = [_parse(line, path) for line in lines]
        except (OSError, EOFError, zlib.error, ValueError, KeyError, TypeError) as error:
            raise BenchmarkError(f"{path} is damaged: {first_line(error)}") from error
        return {record.name: record for record in records}


def read_record(path: Path) -> RunRecord | None:
    """None if the file is absent or damaged, so that its run counts as not done."""
    try:
        return _parse(path.read_bytes(), path)
    except FileNotFoundError:
        return None
    except ValueError, KeyError, TypeError:
        log.warning(f"Ignoring {path}: it is not a whole run record.")
        return None


def _parse(text: bytes, path: Path) -> RunRecord:
    stored = json.loads(text)
    if stored["format"] > RECORD_FORMAT:
        raise BenchmarkError(f"{path} was written by a newer graphprompt-bench. Upgrade to read it.")
    record = migrate_record(stored) if stored["format"] == 1 else RunRecord.model_validate(stored)
    if Path(record.name).name != record.name:  # files are named after it
        raise ValueError(f"{record.name!r} is not a run's name")
    return record


def _as_line(record: RunRecord) -> str:
    # Python's own encoder, since a file name that is not UTF-8 holds surrogates, which pydantic's refuses.
    return json.dumps(record.model_dump()) + "\n"


def _supersedes(record: RunRecord, stored: RunRecord | None) -> bool:
    return stored is None or record.result.status == "ok" or stored.result.status != "ok"
