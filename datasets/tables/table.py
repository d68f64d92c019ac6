"""A delimited text file as columns of cells."""

import csv
import gzip
import io
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress, islice, zip_longest
from pathlib import Path
from typing import Protocol, Self

import numpy as np

from graphprompt_bench.benchmark.core.errors import BenchmarkError, first_line, unknown_name

Row = Sequence[str]

# The layout is worked out from this many lines.
HEAD = 200
MAX_UNZIPPED_BYTES = 1 << 30
DELIMITERS = ",;\t| "


class Layout(Protocol):
    """What is known of a table's content, by which its delimiter and header are recognised."""

    def delimiter(self, lines: list[str]) -> str: ...

    def header(self, rows: list[Row]) -> int | None:
        """Which of the first rows names the columns. Rows above it are titles."""

    def is_data(self, row: Row) -> bool: ...


@dataclass(frozen=True)
class Table:
    """Cells by column, without empty rows. `row_numbers` are a spreadsheet's: the file's first row is 1."""

    source: str
    delimiter: str
    columns: dict[str, Sequence[str]]
    row_numbers: np.ndarray

    def find(self, name: str) -> str:
        """The column of that name, in any letter case."""
        if name in self.columns:
            return name
        for column in self.columns:
            if column.casefold() == name.strip().casefold():
                return column
        raise unknown_name(f"{self.source} column", name, self.columns)

    def take(self, rows: np.ndarray) -> Self:
        """The table of the given rows, which are in ascending order."""
        if len(rows) == len(self.row_numbers):
            return self
        keep = np.isin(np.arange(len(self.row_numbers)), rows).tolist()
        columns = {name: tuple(compress(cells, keep)) for name, cells in self.columns.items()}
        return replace(self, columns=columns, row_numbers=self.row_numbers[rows])  # type: ignore[arg-type]

    def locate(self, column: str, cell: str) -> str:
        """Names a cell's first occurrence, for a message."""
        row = self.row_numbers[self.columns[column].index(cell)]
        return f"{self.source}, row {row}: {cell.strip()!r} in column {column!r}"


def parse_table(path: Path, read: Callable[[], bytes], layout: Layout) -> Table:
    """Reads delimited text, which may be gzipped and need not lie at `path`. Cells keep any padding."""
    try:
        content = _unzipped(read()) if path.suffix.lower() == ".gz" else read()
        lines = io.StringIO(content.decode("utf-8-sig"), newline="").readlines()
    except UnicodeDecodeError:
        raise BenchmarkError(f"{path} is not UTF-8 text. Save it again as CSV UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise BenchmarkError(f"Could not read {path} ({first_line(error)}).") from error
    try:
        delimiter = layout.delimiter(list(islice(filter(str.strip, lines), HEAD)))
        records = list(map(tuple, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
    except csv.Error as error:
        raise BenchmarkError(f"{path} is not a valid table ({error}). Look for an unclosed quote.") from error

    filled = [number for number, record in enumerate(records) if "".join(record).strip()]
    header = layout.header([stripped(records[number]) for number in filled[:HEAD]])
    numbers = filled if header is None else filled[header + 1 :]
    if not numbers:
        raise BenchmarkError(f"{path} has no rows of data.")
    if len(records) < len(lines):
        _check_quotes(path, records, delimiter, layout)
    cells = transposed([records[number] for number in numbers])
    if header is None:
        names = [f"column {position + 1}" for position in range(len(cells))]
    else:
        names = _distinct(stripped(records[filled[header]]))
    if any("".join(column).strip() for column in cells[len(names) :]):
        row = next(number for number in numbers if "".join(records[number][len(names) :]).strip()) + 1
        raise BenchmarkError(
            f"{path.name}, row {row}: more cells than the header has. Quote cells that hold {delimiter!r}."
        )
    columns = dict(zip_longest(names, cells[: len(names)], fillvalue=("",) * len(numbers)))
    return Table(path.name, delimiter, columns, np.array(numbers) + 1)  # type: ignore[arg-type]


def listing(items: Iterable[object], limit: int = 6) -> str:
    """The first few items, for a message."""
    shown = list(map(repr, items))
    return ", ".join(shown[:limit]) + (f" and {len(shown) - limit} more" if len(shown) > limit else "")


def stripped(cells: Iterable[str]) -> list[str]:
    return [cell.strip() for cell in cells]


def transposed(rows: Sequence[Row]) -> list[Row]:
    """The columns, with short rows padded. One flat list is several times faster than `zip`."""
    width = max(map(len, rows))
    padded = (row if len(row) == width else (*row, *[""] * (width - len(row))) for row in rows)
    cells = list(chain.from_iterable(padded))
    return [cells[position::width] for position in range(width)]


def _unzipped(packed: bytes) -> bytes:
    with gzip.open(io.BytesIO(packed)) as file:
        content = file.read(MAX_UNZIPPED_BYTES + 1)
    if len(content) > MAX_UNZIPPED_BYTES:
        raise OSError(f"it unpacks to more than the limit of {MAX_UNZIPPED_BYTES / 2**30:g} GiB")
    return content


def _distinct(header: Row) -> list[str]:
    """Names for blank and repeated headings, in pandas' style."""
    names: dict[str, None] = {}
    for position, heading in enumerate(header):
        name = " ".join(heading.split()) or f"Unnamed: {position}"
        names[f"{name}.{position}" if name in names else name] = None
    return list(names)


def _check_quotes(path: Path, records: Sequence[Row], delimiter: str, layout: Layout) -> None:
    """A quote that is never closed swallows the rows below it, which would otherwise vanish unnoticed."""
    for number, record in enumerate(records, 1):
        for cell in record:
            hidden = [stripped(line.split(delimiter)) for line in cell.splitlines()[1:]]
            if any(len(row) >= len(record) and layout.is_data(row) for row in hidden):
                raise BenchmarkError(f"{path.name}, row {number}: a quote is opened and not closed.")
