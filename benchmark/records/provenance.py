"""Which code made a record. It is kept to trace a result, and decides nothing."""

import json
import subprocess
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

from graphprompt_bench.benchmark.records.record import Invocation, Provenance

DISTRIBUTION = "graphprompt-bench"
ROOT = Path(__file__).resolve().parents[2]
SOURCE_FOLDERS = ("benchmark", "methods", "backbones", "datasets")


def provenance(invocation: Invocation, machine: dict[str, str]) -> Provenance:
    return Provenance(
        package_version=_package_version(),
        commit=commit(),
        machine=machine,
        invocation=invocation,
        finished=now(),
    )


def now() -> str:
    return datetime.now(UTC).isoformat()


@cache
def commit() -> str | None:
    """That of this package's own checkout, or the one that pip installed it from. A wheel has none."""
    try:
        if not (ROOT / ".git").exists():
            origin = json.loads(distribution(DISTRIBUTION).read_text("direct_url.json") or "{}")
            return origin.get("vcs_info", {}).get("commit_id")
        has_changes = _git("status", "--porcelain", "--", *SOURCE_FOLDERS)
        return _git("rev-parse", "HEAD") + ("+changes" if has_changes else "")
    except PackageNotFoundError, OSError, subprocess.CalledProcessError:
        return None


def _git(*arguments: str) -> str:
    command = ["git", "--no-optional-locks", "-C", str(ROOT), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


@cache
def _package_version() -> str:
    try:
        return distribution(DISTRIBUTION).version
    except PackageNotFoundError:
        return "checkout"
