"""Finds the delimiter, the header and the SMILES column of a table as people save it."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress, islice, zip_longest
from pathlib import Path
from typing import Self

import numpy as np

from graphprompt_bench.benchmark.core.errors import BenchmarkError, first_line, unknown_name

Row = Sequence[str]

# The layout is worked out from this many lines.
_HEAD = 200
_SMILES_NAME = re.compile(r"((canonical|isomeric)[ _]?)?smiles?|smi|mol|molecule|structure", re.IGNORECASE)
_ATOM = r"\[[^][\s,;]+\]|Cl|Br|[BCNOPSFIbcnops*]"
_SMILES_TOKENS = re.compile(rf"(?:{_ATOM})(?:{_ATOM}|[-=#$:/\\.()%\d<>~])*(?<![-.])(?: \|.*\|)?")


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


def read_table(path: Path, smiles_column: str | None = None) -> Table:
    """Reads a delimited text file, which may be gzipped. Cells keep any padding."""
    try:
        content = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
        lines = io.StringIO(content.decode("utf-8-sig"), newline="").readlines()
    except UnicodeDecodeError:
        raise BenchmarkError(f"{path} is not UTF-8 text. Save it again as CSV UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise BenchmarkError(f"Could not read {path} ({first_line(error)}).") from error
    try:
        delimiter = _delimiter(list(islice(filter(str.strip, lines), _HEAD)))
        records = list(map(tuple, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
    except csv.Error as error:
        raise BenchmarkError(f"{path} is not a valid table ({error}). Look for an unclosed quote.") from error

    filled = [number for number, record in enumerate(records) if "".join(record).strip()]
    header = _header_position([_stripped(records[number]) for number in filled[:_HEAD]], smiles_column)
    numbers = filled if header is None else filled[header + 1 :]
    if not numbers:
        raise BenchmarkError(f"{path} has no rows of data.")
    if len(records) < len(lines):
        _check_quotes(path, records, delimiter)
    cells = _transposed([records[number] for number in numbers])
    if header is None:
        names = [f"column {position + 1}" for position in range(len(cells))]
    else:
        names = _distinct(_stripped(records[filled[header]]))
    if any("".join(column).strip() for column in cells[len(names) :]):
        row = next(number for number in numbers if "".join(records[number][len(names) :]).strip()) + 1
        raise BenchmarkError(
            f"{path.name}, row {row}: more cells than the header has. Quote cells that hold {delimiter!r}."
        )
    columns = dict(zip_longest(names, cells[: len(names)], fillvalue=("",) * len(numbers)))
    return Table(path.name, delimiter, columns, np.array(numbers) + 1)  # type: ignore[arg-type]


def find_smiles_column(table: Table, requested: str | None) -> str:
    if requested is not None:
        return table.find(requested)
    found = [name for name in table.columns if name.casefold() == "smiles" or len(table.columns) == 1]
    if not found:
        found = [name for name, cells in table.columns.items() if holds_smiles(cells)]
        named = [name for name in found if "smiles" in name.casefold() or _SMILES_NAME.fullmatch(name)]
        found = named or found or list(filter(_SMILES_NAME.fullmatch, table.columns))
    if len(found) == 1:
        return found[0]
    problem = f"SMILES in several columns ({listing(found)})"
    if not found:
        problem = f"no column of SMILES among {listing(table.columns)}"
    raise BenchmarkError(f"{table.source} has {problem}. Name one with --set smiles_column=NAME.")


def holds_smiles(cells: Iterable[str]) -> bool:
    """Judges by spelling alone, since RDKit may be absent. Labels such as `N` and `no` are too short."""
    sample = _stripped(islice(filter(str.strip, cells), _HEAD))
    plausible = list(filter(_could_be_smiles, sample))
    return 2 * len(plausible) >= len(sample) and any(len(cell) > 2 for cell in plausible)


def listing(items: Iterable[object], limit: int = 6) -> str:
    """The first few items, for a message."""
    shown = list(map(repr, items))
    return ", ".join(shown[:limit]) + (f" and {len(shown) - limit} more" if len(shown) > limit else "")


def _could_be_smiles(cell: str) -> bool:
    if not _SMILES_TOKENS.fullmatch(cell):
        return False
    # Ring closures come in pairs, which tells a molecule from `pIC50` or `C001`.
    digits = Counter(filter(str.isdigit, re.sub(r"\[.*?\]|\|.*\|", "", cell)))
    return all(count % 2 == 0 for count in digits.values())


def _stripped(cells: Iterable[str]) -> list[str]:
    return [cell.strip() for cell in cells]


def _transposed(rows: Sequence[Row]) -> list[Row]:
    """The columns, with short rows padded. One flat list is several times faster than `zip`."""
    width = max(map(len, rows))
    padded = (row if len(row) == width else (*row, *[""] * (width - len(row))) for row in rows)
    cells = list(chain.from_iterable(padded))
    return [cells[position::width] for position in range(width)]


def _delimiter(lines: list[str]) -> str:
    """The delimiter that leaves a whole SMILES in the most rows."""

    def score(delimiter: str) -> float:
        rows = map(_stripped, csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        hits = sum(
            any(_SMILES_NAME.fullmatch(cell) or _could_be_smiles(cell) for cell in row) for row in rows
        )
        # Spaces also occur inside cells, so they must win clearly.
        return hits / 2 if delimiter == " " else hits

    return max(",;\t| ", key=score)


def _header_position(rows: list[Row], smiles_column: str | None) -> int | None:
    """Which of the first rows names the columns. Rows above it are titles."""
    wanted = (smiles_column or "smiles").strip().casefold()
    if not rows:
        return None
    smiles = max(_transposed(rows), key=lambda cells: sum(map(len, filter(_could_be_smiles, set(cells)))))
    if wanted in (folded := [cell.casefold() for cell in smiles]):
        return folded.index(wanted)
    first_molecule = next((n for n, cell in enumerate(smiles) if _SMILES_TOKENS.fullmatch(cell)), len(rows))
    width = Counter(map(len, rows)).most_common(1)[0][0]

    def likeness(position: int) -> tuple[bool, bool, int]:
        row = rows[position]
        names_smiles = any(cell.casefold() == wanted or _SMILES_NAME.fullmatch(cell) for cell in row)
        return names_smiles, len(row) == width, sum(cell[:1].isalpha() for cell in row)

    return max(range(first_molecule), key=likeness, default=None)


def _distinct(header: Row) -> list[str]:
    """Names for blank and repeated headings, in pandas' style."""
    names: dict[str, None] = {}
    for position, heading in enumerate(header):
        name = " ".join(heading.split()) or f"Unnamed: {position}"
        names[f"{name}.{position}" if name in names else name] = None
    return list(names)


def _check_quotes(path: Path, records: Sequence[Row], delimiter: str) -> None:
    """A quote that is never closed swallows the rows below it, which would otherwise vanish unnoticed."""
    for number, record in enumerate(records, 1):
        for cell in record:
            hidden = [_stripped(line.split(delimiter)) for line in cell.splitlines()[1:]]
            if any(len(row) >= len(record) and any(map(_could_be_smiles, row)) for row in hidden):
                raise BenchmarkError(f"{path.name}, row {number}: a quote is opened and not closed.")
