"""Any text as LaTeX that prints it."""

import re
import unicodedata

from graphprompt_bench.benchmark.core.math_labels import split_math

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi "
    "chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_SYMBOLS = {
    "±": r"\pm",
    "≈": r"\approx",
    "≥": r"\geq",
    "≤": r"\leq",
    "≠": r"\neq",
    "∞": r"\infty",
    "★": r"\star",
    "²": "^2",
    "\N{MINUS SIGN}": "-",
}


def _greek_letter(name: str) -> str:
    case = "CAPITAL" if name[0].isupper() else "SMALL"
    return unicodedata.lookup(f"GREEK {case} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}")


_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{character: f"${command}$" for character, command in _SYMBOLS.items()},
        **{_greek_letter(name): f"$\\{name}$" for name in _GREEK.split()},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",  # the default font has no straight quote
        "[": "{[}",  # after a row's end it would start an argument
        "*": "{*}",
    }
)


def escape(text: str) -> str:
    # A letter and its accent are joined, since pdfLaTeX cannot read them apart, as macOS stores them.
    text = unicodedata.normalize("NFC", text)
    text = "".join(character if character.isprintable() else " " for character in text)
    return re.sub(r"-(?=-)", "-{}", text.translate(_ESCAPES))  # `--` would become a dash


def escape_around_math(label: str) -> str:
    pieces = split_math(label)
    return "".join(f"${piece}$" if place % 2 else escape(piece) for place, piece in enumerate(pieces))
