"""Labels in which, at the user's request, what stands between `$` signs is maths."""

import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator


def split_math(label: str) -> list[str]:
    """Text and formulas in turn, starting with text."""
    return label.split("$")


def math_label_for(text: str, math_labels: Mapping[str, str]) -> str | None:
    """The label given for `vgp` also serves `vgp (rank=4)` and `vgp, best on test`."""
    for name in sorted(math_labels, key=len, reverse=True):
        rest = text.removeprefix(name)
        if text == name or (text.startswith((f"{name} (", f"{name}, ")) and "$" not in rest):
            return math_labels[name] + rest
    return None


def _checked(label: str) -> str:
    """Takes only what matplotlib can draw. So a label serves figures too, and holds no `\\input`."""
    pieces = split_math(label)
    if len(pieces) % 2 == 0:
        raise ValueError("a $ is not closed")
    for formula in pieces[1::2]:
        if not _is_formula(formula):
            raise ValueError(f"${formula}$ is not a formula that both LaTeX and matplotlib read")
    return label


def _is_formula(formula: str) -> bool:
    from matplotlib.mathtext import MathTextParser

    if not re.fullmatch(r"[ -~]+", formula) or re.search(r"(?<!\\)[%&#]|\^\^", formula):
        return False
    try:
        # Matplotlib does not look inside `\text`, but LaTeX does.
        MathTextParser("path").parse(f"${formula}$".replace(r"\text{", r"\mathrm{"))
    except ValueError:
        return False
    return True


MathLabel = Annotated[str, AfterValidator(_checked)]
