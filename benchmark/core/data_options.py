"""The `--set` keys that decide how a dataset is read, split and turned into a task."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.options import TypedOptions

DecimalMark = Literal["auto", "point", "comma"]
ShotRule = Literal["per_class", "per_class_at_most", "per_class_of_all", "total", "total_scaffolds"]
# They say how to read a user's own file. A named set's columns and task are fixed.
TABLE_OPTIONS = ("smiles_column", "label_columns", "task", "decimal_mark", "split_column")
SHOT_OPTIONS = ("shot_rule", "redraw_shots")  # they apply only with --shots


class DataOptions(TypedOptions):
    smiles_column: str | None = None
    """The table's column that holds the molecules."""
    label_columns: str | tuple[str, ...] | None = None
    """The table's columns to predict, separated by commas."""
    task: Literal["auto", "classification", "regression"] = "auto"
    """How to read numeric labels. By default 0 and 1 are classes, and other numbers are regression."""
    decimal_mark: DecimalMark = "auto"
    """How a table writes decimals, where a number such as 3.926 could also hold thousands."""
    split: Literal["auto", "scaffold", "random_scaffold", "random"] = "auto"
    """By default a table's own split is used, or else scaffolds. `random_scaffold` follows `split_seed`."""
    split_column: str | None = None
    """The table's column that says train, val or test, where it has several."""
    split_seed: NonNegativeInt = 0
    """The seed of random splits and few-shot draws. It is separate from the training seed."""
    shot_rule: ShotRule = "per_class"
    """What `--shots K` counts. per_class: K per class from the training split. per_class_at_most: the same,
    or all that a class has. per_class_of_all: K per class from all data. total: K overall. total_scaffolds:
    up to K, in whole scaffolds."""
    redraw_shots: bool = False
    """Draw other shots for each training seed, with `split_seed` plus that seed."""
    level: Literal["auto", "link"] = "auto"
    """`link` predicts one large graph's edges in place of its nodes' labels."""
    ego_hops: int | None = Field(default=None, ge=1, le=8)
    """Classify a node by the mean of its ego graph of this radius, and not within the whole graph."""
    feature_width: PositiveInt | None = Field(default=None, le=16384)
    """Project plain node features to this many singular directions, to fit weights from other data."""
    transform: str | None = None
    """A registered function, such as a positional encoding, to apply to each graph."""

    @model_validator(mode="after")
    def _one_split(self) -> Self:
        if self.split_column is not None and self.split != "auto":
            raise BenchmarkError(f"split={self.split} overrules split_column. Set only one of them.")
        return self

    def refuse_table_options(self, dataset: str) -> None:
        """For a named set, whose columns and task are fixed."""
        for key in TABLE_OPTIONS:
            if getattr(self, key) not in (None, "auto"):
                raise BenchmarkError(
                    f"{key} is for your own tables, and {dataset} is a named set. "
                    "Run it without that option, or give its file's path."
                )
