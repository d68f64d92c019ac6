"""Messages and progress bars. Both go to standard error, so standard output holds only results."""

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    _console.print(message)


def progress_bar() -> Progress:
    """A display that vanishes when done, and prints nothing to a log file."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=_console,
        transient=True,
        refresh_per_second=4,
        disable=not _console.is_terminal,
    )
