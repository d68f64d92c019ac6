"""What a suite file holds, and the layouts that are kept beside the records."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import Field, NonNegativeInt, PositiveInt

from graphprompt_bench.benchmark.core.axes import DATA, TRAINING, shot_counts
from graphprompt_bench.benchmark.core.data_options import DataOptions
from graphprompt_bench.benchmark.core.errors import BenchmarkError, unknown_name
from graphprompt_bench.benchmark.core.math_labels import MathLabel
from graphprompt_bench.benchmark.core.options import TypedOptions, read_yaml
from graphprompt_bench.benchmark.core.outputs import check_replaceable
from graphprompt_bench.benchmark.core.overrides import parse_assignments
from graphprompt_bench.benchmark.core.registry import canonical
from graphprompt_bench.benchmark.core.storage import write_text

SHIPPED = Path(__file__).resolve().parent
PUBLISHED = SHIPPED.parents[1] / "results" / "published"
PRETRAIN = "pretrain:"  # starts a name for weights that are trained when first needed

Shots = PositiveInt | Literal["all"]
DataKind = Literal["molecules", "images", "nodes", "graphs"]  # `nodes` is one large graph


class Row(TypedOptions):
    label: str
    math_label: MathLabel | None = None  # for LaTeX and figures, with maths between `$` signs
    method: str
    backbone: str | None = None
    weights: str | None = None
    shots: Shots | None = None
    set: dict[str, Any] = Field(default_factory=dict)  # the method's options

    @property
    def values(self) -> dict[str, Any]:
        return parse_assignments(self.set)


class Column(TypedOptions):
    dataset: str
    backbone: str | None = None
    weights: str | None = None
    objective: str | None = None  # to pre-train with, in place of weights
    shots: Shots | list[Shots] | None = None
    set: dict[str, Any] = Field(default_factory=dict)  # data options, settings and `pretrain.` keys
    classes: PositiveInt | None = None  # so that models can be sized without the data

    @property
    def values(self) -> dict[str, Any]:
        """`set`, with each key after its owner."""
        values = {}
        for key, value in parse_assignments(self.set).items():
            owner = DATA if key in DataOptions.model_fields else TRAINING
            values[key if "." in key else f"{owner}.{key}"] = value
        return values


class Variant(TypedOptions):
    """What a suite runs on one kind of data."""

    backbone: str
    weights: str | None = None
    seeds: list[NonNegativeInt] | None = None
    set: dict[str, Any] = Field(default_factory=dict)
    rows: list[Row] = Field(min_length=1)


class Suite(TypedOptions):
    name: str = Field(pattern=r"^\w[\w .-]*$")
    title: str
    kind: Literal["scores", "model_sizes", "split_sizes"] = "scores"
    published: str | None = None
    published_block: str | None = None  # keeps the published rows with this `Pre-training`
    backbone: str | None = None
    weights: str | None = None
    objective: str | None = None
    tune: PositiveInt | None = None
    transposed: bool = False  # shows columns as rows, where there are many
    protocol: Literal["standard", "paper"] | None = None
    shots: Shots | list[Shots] | None = None
    seeds: list[NonNegativeInt] | None = None
    set: dict[str, Any] = Field(default_factory=dict)
    plot: list[str] = Field(default_factory=list)  # options to plot scores against, or `rows`
    recommend: bool = False  # names the row that is best on validation, and leaves out rows that do not fit
    columns: dict[str, Column] = Field(default_factory=dict)
    rows: list[Row] = Field(default_factory=list)
    by_data: dict[DataKind, Variant] = Field(default_factory=dict)  # in place of rows and columns

    @classmethod
    def load(cls, reference: str | Path | Mapping[str, Any]) -> Self:
        """A shipped suite by name, a YAML file, or what such a file would hold."""
        if isinstance(reference, Mapping):
            path, content = Path("suite"), dict(reference)
        else:
            path = _path_of(reference)
            content = read_yaml(path)
        try:
            suite = cls.parse({"name": path.stem, "title": content.get("name", path.stem)} | content)
            suite._check_layout()
        except BenchmarkError as error:
            raise BenchmarkError(f"{path.name}: {error}") from None
        suite.published_rows()
        return suite

    def _check_layout(self) -> None:
        if self.by_data:
            if self.rows or self.columns:
                raise BenchmarkError("a suite with by_data has no rows or columns beside it.")
            return
        if not self.columns:
            raise BenchmarkError("a suite needs columns.")
        keys = {(row.label, self.backbone_of(row)) for row in self.rows}
        backbones = [self.backbone_of(row, column) for row in self.rows for column in self.columns.values()]
        is_sound = keys and len(keys) == len(self.rows) and all(backbones)
        if self.kind != "split_sizes" and not is_sound:
            raise BenchmarkError("a suite needs rows, each with a backbone and a label of its own.")

    def for_data(self, kind: DataKind, columns: dict[str, Column]) -> Self:
        """The ordinary suite that `by_data` gives for these columns."""
        variant = self.by_data[kind]
        own = {key: getattr(variant, key) for key in variant.model_fields_set}
        named = {"name": f"{self.name}_{kind}", "title": f"{self.title} for {kind}"}
        return self.model_copy(update=own | named | {"columns": columns, "by_data": {}})

    def backbone_of(self, row: Row, column: Column | None = None) -> str:
        """A column's own wins, since the row's might not read its data."""
        return canonical((column and column.backbone) or row.backbone or self.backbone or "")

    def weights_of(self, column: Column, row: Row | None = None) -> str | None:
        """Weights are for the backbone that they are declared with. A cell on another gets its default."""
        if row and row.weights:
            return row.weights
        backbone = self.backbone_of(row or Row(label="", method=""), column)
        if not self.backbone or backbone == canonical(self.backbone):
            return _declared_weights(column) or _declared_weights(self)
        return _declared_weights(column) if column.backbone else None

    def shots_of(self, column: Column) -> list[int | None]:
        """None stands for the whole training split."""
        return shot_counts(column.shots) or shot_counts(self.shots) or [None]

    def published_rows(self) -> list[dict[str, str]]:
        if self.published is None:
            return []
        known = {path.stem: path for path in PUBLISHED.glob("*.csv")}
        if self.published not in known:
            raise unknown_name("published table", self.published, known)
        with known[self.published].open(encoding="utf-8", newline="") as file:
            return [
                row for row in csv.DictReader(file) if self.published_block in (None, row.get("Pre-training"))
            ]

    def original(self) -> Self | None:
        """The shipped suite that this is a part of, whose order merged parts must keep."""
        whole = self.load(self.name) if self.name in shipped_suites() else None
        if whole is None or self.model_copy(update={"rows": whole.rows, "columns": whole.columns}) != whole:
            return None
        return (
            whole
            if all(whole.columns.get(label, own) == own for label, own in self.columns.items())
            else None
        )

    def joined(self, other: Suite) -> Self:
        """This suite, and any rows and columns that only the other has."""
        own = {(row.label, self.backbone_of(row)) for row in self.rows}
        rows = [row.model_copy(update={"backbone": other.backbone_of(row)}) for row in other.rows]
        columns = {label: column for label, column in other.columns.items() if label not in self.columns}
        added = [row for row in rows if (row.label, row.backbone) not in own]
        return self.model_copy(update={"rows": self.rows + added, "columns": self.columns | columns})

    def save(self, out: Path, whole: Self | None = None, overwrite: bool = False) -> None:
        """Adds these rows and columns to the layout kept beside the records, in the whole suite's order."""
        path = out / "suites" / f"{self.name}.yaml"
        earlier = _saved_layout(path)
        if earlier is None:
            check_replaceable(path, overwrite)
        shown = self if earlier is None else self.joined(earlier)
        ordered = (whole or self).joined(shown)
        kept = {(row.label, shown.backbone_of(row)) for row in shown.rows}
        rows = [row for row in ordered.rows if (row.label, ordered.backbone_of(row)) in kept]
        columns = {label: column for label, column in ordered.columns.items() if label in shown.columns}
        layout = ordered.model_copy(update={"rows": rows, "columns": columns})
        write_text(path, layout.as_yaml())

    def as_yaml(self) -> str:
        return yaml.safe_dump(self.model_dump(exclude_defaults=True), sort_keys=False)

    @property
    def run_options(self) -> dict[str, Any]:
        """Its defaults for the command line's options. Weights and shots are settled cell by cell."""
        return self.model_dump(include={"protocol", "seeds", "tune", "set"})


def _path_of(reference: str | Path) -> Path:
    """The VGP paper's suites may be named with `vgp_` in front."""
    if Path(reference).suffix:
        return Path(reference)
    path = SHIPPED / f"{canonical(str(reference)).removeprefix('vgp_')}.yaml"
    if not path.is_file():
        raise unknown_name("suite", str(reference), shipped_suites())
    return path


def _declared_weights(holder: Suite | Column) -> str | None:
    return holder.weights or (holder.objective and PRETRAIN + holder.objective)


def _saved_layout(path: Path) -> Suite | None:
    """None if there is no file, or a user's own that happens to lie in `suites/`."""
    if not path.is_file():
        return None
    try:
        suite = Suite.load(path)
        return suite if suite.as_yaml() == path.read_text(encoding="utf-8") else None
    except BenchmarkError, UnicodeError:
        return None


def shipped_suites() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def saved_suites(*folders: Path) -> list[Suite]:
    suites: dict[str, Suite] = {}
    for path in (path for folder in folders for path in sorted(folder.glob("suites/*.yaml"))):
        if suite := _saved_layout(path):
            suites[suite.name] = suites[suite.name].joined(suite) if suite.name in suites else suite
    return list(suites.values())
