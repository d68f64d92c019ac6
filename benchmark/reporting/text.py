"""Users' text, kept as text in each output format."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any


def escape_markdown(text: str) -> str:
    # An underscore inside a word is never emphasis, and most method names have one.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def to_csv(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> str:
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(_defuse, header))
    writer.writerows(map(_defuse, row) for row in rows)
    return buffer.getvalue()


def _defuse(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula, unless an apostrophe comes first."""
    is_formula = (
        isinstance(value, str) and re.match(r"\s*[=+@-]", value) and not re.fullmatch(r"[+-][\d.]+", value)
    )
    return f"'{value}" if is_formula else value
