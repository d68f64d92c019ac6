"""What a suite file holds, and the layouts that are kept beside the records."""

import csv
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import Field, NonNegativeInt, PositiveInt

from graphprompt_bench.benchmark.core.errors import BenchmarkError, unknown_name
from graphprompt_bench.benchmark.core.math_labels import MathLabel
from graphprompt_bench.benchmark.core.options import TypedOptions, read_yaml
from graphprompt_bench.benchmark.core.outputs import check_replaceable
from graphprompt_bench.benchmark.core.registry import canonical
from graphprompt_bench.benchmark.core.storage import write_text

SHIPPED = Path(__file__).resolve().parent
PUBLISHED = SHIPPED.parents[1] / "results" / "published"
PRETRAIN = "pretrain:"  # starts a name for weights that are trained when first needed


class Row(TypedOptions):
    label: str
    math_label: MathLabel | None = None  # for LaTeX and figures, with maths between `$` signs
    method: str
    backbone: str | None = None
    set: dict[str, Any] = Field(default_factory=dict)


class Column(TypedOptions):
    dataset: str
    weights: str | None = None
    objective: str | None = None  # to pre-train with, in place of weights
    set: dict[str, Any] = Field(default_factory=dict)  # data options
    classes: PositiveInt | None = None  # so that models can be sized without the data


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
    shots: PositiveInt | None = None
    seeds: list[NonNegativeInt] | None = None
    set: dict[str, Any] = Field(default_factory=dict)
    plot: list[str] = Field(default_factory=list)  # options to plot scores against, or `rows`
    columns: dict[str, Column] = Field(min_length=1)
    rows: list[Row] = Field(default_factory=list)

    @classmethod
    def load(cls, reference: str | Path) -> Self:
        """A shipped suite by name, or a YAML file. The VGP paper's may be named with `vgp_` in front."""
        path = Path(reference)
        if not path.suffix:
            path = SHIPPED / f"{canonical(str(reference)).removeprefix('vgp_')}.yaml"
            if not path.is_file():
                raise unknown_name("suite", str(reference), shipped_suites())
        content = {"name": path.stem, "title": path.stem} | read_yaml(path)
        try:
            suite = cls.parse(content)
        except BenchmarkError as error:
            raise BenchmarkError(f"{path.name}: {error}") from None
        keys = [(row.label, suite.backbone_of(row)) for row in suite.rows]
        if suite.kind != "split_sizes" and (
            not keys or len({*keys}) < len(keys) or not all(name for _, name in keys)
        ):
            raise BenchmarkError(
                f"{path.name}: a suite needs rows, each with a backbone and a label of its own."
            )
        suite.published_rows()
        return suite

    def backbone_of(self, row: Row) -> str:
        return canonical(row.backbone or self.backbone or "")

    def weights_of(self, column: Column, row: Row | None = None) -> str | None:
        """A suite's weights are for its own backbone. A row on another gets that one's default."""
        if row is not None and self.backbone and self.backbone_of(row) != canonical(self.backbone):
            return None
        given = (part.weights or (part.objective and PRETRAIN + part.objective) for part in (column, self))
        return next(filter(None, given), None)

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

    def joined(self, other: "Suite") -> Self:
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
        """Its defaults for the command line's options."""
        return self.model_dump(include={"protocol", "shots", "seeds", "tune", "set"})


def _saved_layout(path: Path) -> Suite | None:
    """None if there is no file, or a user's own that happens to lie in `suites/`."""
    if not path.is_file():
        return None
    try:
        suite = Suite.load(path)
        return suite if suite.as_yaml() == path.read_text(encoding="utf-8") else None
    except (BenchmarkError, UnicodeError):
        return None


def shipped_suites() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def saved_suites(*folders: Path) -> list[Suite]:
    suites: dict[str, Suite] = {}
    for path in (path for folder in folders for path in sorted(folder.glob("suites/*.yaml"))):
        if suite := _saved_layout(path):
            suites[suite.name] = suites[suite.name].joined(suite) if suite.name in suites else suite
    return list(suites.values())
