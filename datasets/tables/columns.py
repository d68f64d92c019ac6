"""What one column of a table holds, and its cells as numbers or classes."""

import re
from collections import Counter
from functools import cached_property
from typing import Literal

import numpy as np

from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.datasets.tables.parts import PARTS
from graphprompt_bench.datasets.tables.table import Table

Kind = Literal["binary", "numbers", "classes", "other"]

_MISSING = {"", "na", "n/a", "n.a.", "nan", "null", "#n/a", "<na>", "?"}
# These are missing values among numbers, but may be classes among words.
_PLACEHOLDERS = {"none", "nd", "n.d.", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
_TRUTHS = dict.fromkeys(["true", "t", "yes", "y"], 1.0) | dict.fromkeys(["false", "f", "no", "n"], 0.0)
_OPPOSITES = [("negative", "positive"), ("neg", "pos"), ("decoy", "active")]
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?")
_QUANTITY = re.compile(r"\W*\d")
_DATE_OR_CAS = re.compile(r"\d+([-/. ])(\d{1,2}|[a-z]{3,})\1\d+")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_LABEL_NAME = re.compile(r"labels?|targets?|class|y", re.IGNORECASE)
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?([cs]?id|idx|index|name|no|nr|number|key)\.?|(mol|compound|chembl|row)id"
    r"|#|num|row|entry|cas|compound|cpd|mol|molecule|level_0|unnamed: [\d.]+)|.*[a-z]I[Dd]"
)


class Column:
    """Only distinct cells are examined, so a long column of a few labels costs almost nothing."""

    def __init__(self, table: Table, name: str) -> None:
        self.table, self.name, self.cells = table, name, table.columns[name]
        self.counts = Counter(self.cells)
        texts = {cell: cell.strip().casefold().replace("\N{MINUS SIGN}", "-") for cell in self.counts}
        self.texts = {cell: text for cell, text in texts.items() if text not in _MISSING}
        """The normalised text of each distinct cell that is not missing."""
        self.numbers = {
            cell: _TRUTHS[text] if text in _TRUTHS else float(text.replace(",", "."))
            for cell, text in self.texts.items()
            if text in _TRUTHS or _NUMBER.fullmatch(text)
        }
        definite = {cell: text for cell, text in self.texts.items() if text not in _PLACEHOLDERS}
        words = {text for cell, text in definite.items() if cell not in self.numbers}
        has_digits = any(text not in _TRUTHS for cell, text in definite.items() if cell in self.numbers)
        numeric_cells = sum(self.counts[cell] for cell in self.numbers)
        mostly_numbers = 2 * numeric_cells > sum(self.counts[cell] for cell in definite)
        # A few words among numbers are mistakes to report. Beside `yes` and `no` they are further classes.
        self.is_numeric = mostly_numbers and (has_digits or not words)
        if self.is_numeric:
            self.texts = definite
        self.values = set(self.numbers.values())

    @property
    def is_named_as_label(self) -> bool:
        return bool(_LABEL_NAME.fullmatch(self.name))

    @property
    def is_zero_or_one(self) -> bool:
        return self.is_numeric and (self.values <= {0, 1} or self.values == {-1, 1})

    @property
    def is_whole(self) -> bool:
        return self.is_numeric and all(value.is_integer() for value in self.values)

    @property
    def is_measured(self) -> bool:
        """Whether it holds amounts. Cells such as `12%`, `>10` or `5 nM` must not pass for class names."""
        if self.is_numeric:
            return not self.is_zero_or_one
        return 2 * sum(bool(_QUANTITY.match(text)) for text in self.texts.values()) > len(self.texts)

    @cached_property
    def kind(self) -> Kind:
        """`other` is for what is never predicted unless it is asked for: ids, names, notes and blanks."""
        filled = sum(self.counts[cell] for cell in self.texts)
        named_as_id = _ID_NAME.fullmatch(self.name)
        if self.is_zero_or_one:
            return "binary"
        if self.is_whole and not self.is_named_as_label:
            counts_rows = len(self.values) == filled > 0.8 * (max(self.values) - min(self.values))
            return "other" if named_as_id or counts_rows else "numbers"
        if self.is_numeric:
            return "numbers"
        words = set(self.texts.values())
        if named_as_id or words <= PARTS.keys() or all(map(_DATE_OR_CAS.match, words)):
            return "other"
        if self.is_measured:
            return "numbers"
        if len(words) == 2 and _negative_of(*sorted(words)):
            return "binary"
        return "classes" if 2 <= len(words) <= filled / 2 else "other"

    def as_numbers(self, advice: str | None = None) -> np.ndarray:
        """float32, with NaN where a cell is missing."""
        for cell in self.texts:
            if not abs(self.numbers.get(cell, np.nan)) <= float(np.finfo(np.float32).max):
                hint = (
                    "" if self.is_zero_or_one else " If the column holds classes, --set task=classification."
                )
                place = self.table.locate(self.name, cell)
                advice = advice or f"Correct or empty the cell.{hint}"
                raise BenchmarkError(f"{place} is not a plain number. {advice}")
        self._check_commas()
        return self._spread(self.numbers)

    def as_classes(self, keep_words: bool = False) -> tuple[list[str], np.ndarray]:
        """The class names, and each row's class number or NaN. Of two classes the positive comes second.

        Words such as `yes` and `no` become 1 and 0, unless they are to be kept.
        """
        all_numbers = self.is_numeric and self.numbers.keys() == self.texts.keys()
        if keep_words and all(text in _TRUTHS for text in self.texts.values()):
            all_numbers = False
        keys: dict = self.numbers if all_numbers else self.texts
        order = sorted(set(keys.values()))
        if not all_numbers and len(order) == 2 and _negative_of(*order) == order[1]:
            order.reverse()
        spellings = {key: cell.strip() for cell, key in reversed(keys.items())}
        positions = {key: position for position, key in enumerate(order)}
        names = [f"{key:.15g}" if all_numbers else spellings[key] for key in order]
        return names, self._spread({cell: positions[key] for cell, key in keys.items()})

    def _spread(self, values: dict[str, float]) -> np.ndarray:
        lookup = dict.fromkeys(self.counts, np.nan) | values
        return np.fromiter(map(lookup.__getitem__, self.cells), np.float32, len(self.cells))

    def _check_commas(self) -> None:
        """A comma is a decimal mark unless it could separate thousands."""
        commas = [cell for cell, text in self.texts.items() if "," in text]
        if not commas:
            return
        has_points = any("." in text for text in self.texts.values())
        could_be_thousands = all(_THOUSANDS.fullmatch(self.texts[cell]) for cell in commas)
        # Spreadsheets write semicolons where the decimal mark is a comma.
        if has_points or (could_be_thousands and self.table.delimiter != ";"):
            raise BenchmarkError(
                f"{self.table.locate(self.name, commas[0])} is ambiguous. "
                "Write the column with decimal points and without thousands separators."
            )


def _negative_of(first: str, second: str) -> str | None:
    """Whichever of two class names denies the other, as in `inactive`, `non-toxic` or `bbb-`."""
    for negative, positive in (first, second), (second, first):
        denial = rf"(in|im|un|no[nt]?)[-_ ]?{re.escape(positive)}|{re.escape(positive.removesuffix('+'))}-"
        if (negative, positive) in _OPPOSITES or re.fullmatch(denial, negative):
            return negative
    return None
