"""A figure's two files: a PDF for the paper, and a PNG for everything else."""

import io
import re
from pathlib import Path
from typing import TYPE_CHECKING

from graphprompt_bench.benchmark.core.outputs import check_replaceable
from graphprompt_bench.benchmark.core.storage import write_bytes
from graphprompt_bench.benchmark.reporting.figures.style import paper_style

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SIGNATURE = "Drawn by graphprompt-bench"  # tells our figure from a user's own of that name
_METADATA: dict[str, dict[str, str | None]] = {
    "pdf": {"Creator": SIGNATURE, "CreationDate": None},
    "png": {"Software": SIGNATURE},
}


def file_stem(*parts: str) -> str:
    """A name that any file system and `\\includegraphics` take."""
    return "-".join(re.findall(r"[a-z0-9_]+", " ".join(parts).lower()))[:120]


def figure_paths(stem: Path) -> list[Path]:
    return [stem.with_name(f"{stem.name}.{suffix}") for suffix in _METADATA]


def check_figure(stem: Path, overwrite: bool = False) -> None:
    """Refuses to replace a user's own file."""
    for path in figure_paths(stem):
        if not (path.is_file() and SIGNATURE.encode() in path.read_bytes()):
            check_replaceable(path, overwrite)


@paper_style()
def save(figure: Figure, stem: Path, overwrite: bool = False) -> list[Path]:
    """Writes `stem.pdf` and `stem.png`, at the figure's own size. The same drawing gives the same bytes."""
    check_figure(stem, overwrite)
    paths = figure_paths(stem)
    for path, (suffix, metadata) in zip(paths, _METADATA.items(), strict=True):
        content = io.BytesIO()
        figure.savefig(content, format=suffix, metadata=metadata)
        write_bytes(path, content.getvalue())
        figure.set_layout_engine("none")  # the second file keeps the first one's layout
    return paths
