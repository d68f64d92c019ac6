"""What the user chose for a folder's LaTeX. It is kept there, so that the next run does not undo it."""

from pathlib import Path
from typing import Self

import yaml
from pydantic import Field

from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.math_labels import MathLabel
from graphprompt_bench.benchmark.core.options import TypedOptions, read_yaml
from graphprompt_bench.benchmark.core.outputs import check_replaceable
from graphprompt_bench.benchmark.core.storage import write_text
from graphprompt_bench.benchmark.reporting.tables import Table

FILE_NAME = "latex.yaml"
OPENING = "# The options given to `leaderboard`. Edit this file, or delete it for the defaults.\n"


class LatexOptions(TypedOptions):
    digits: int | None = Field(default=None, ge=0, le=10)
    columns: list[str] = Field(default_factory=list)
    label: str | None = Field(default=None, pattern=r"^[A-Za-z0-9:._-]+$")
    math_labels: dict[str, MathLabel] = Field(default_factory=dict)

    @classmethod
    def read(cls, out: Path) -> Self:
        path = out / FILE_NAME
        if not (path.is_file() and OPENING.strip().encode() in path.read_bytes()):
            return cls()
        content = read_yaml(path)
        try:
            return cls.parse(content)
        except BenchmarkError as error:
            raise BenchmarkError(f"{path}: {error}") from None

    def save(self, out: Path, overwrite: bool) -> None:
        check_replaceable(out / FILE_NAME, overwrite, OPENING.strip())
        chosen = self.model_dump(exclude_defaults=True)
        write_text(out / FILE_NAME, OPENING + yaml.safe_dump(chosen, sort_keys=False, allow_unicode=True))

    def updated(self, given: LatexOptions) -> Self:
        math_labels = self.math_labels | given.math_labels
        return self.model_copy(update=given.model_dump(exclude_defaults=True) | {"math_labels": math_labels})

    def math_labels_of(self, table: Table) -> dict[str, str]:
        """By row: those of the table's suite, unless the user chose others."""
        rows = table.suite.rows if table.suite else []
        return {row.label: row.math_label for row in rows if row.math_label} | self.math_labels
