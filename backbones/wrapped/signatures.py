"""The parameters of a user's function."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from typing import Any


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Its annotations may name types that only a type checker imports, so they are not resolved."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters
