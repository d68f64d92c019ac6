"""The command line's grammar. The options of `run` come from `Request`, and other commands borrow some."""

from argparse import SUPPRESS, ArgumentParser, RawDescriptionHelpFormatter
from typing import NoReturn

from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.planning.request import FLAGS, MANY

COMMANDS = {
    "run": "Train methods on frozen backbones and write a leaderboard (the default).",
    "list": "Show the methods, backbones and datasets, and which runs on which.",
    "leaderboard": "Rebuild and print the leaderboard from a folder's run records.",
    "report": "Write the tables, curves and plots as one HTML file that works offline.",
    "compare": "Test whether a method is better than each other row of its tables.",
    "predict": "Apply a saved run to new molecules, images or graphs.",
    "evaluate": "Score a saved run on labelled data.",
    "pretrain": "Pre-train a backbone from scratch.",
    "analyze": "Draw patches' neighbours, principal components and t-SNE for images.",
    "speed": "Time training and evaluation beside a plain implementation.",
}
_AXES = ("shots", "weights", "epochs")  # only `run` takes several values for these
_MACHINE = ("data_root", "device", "offline")


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BenchmarkError(f"{message}. See --help.")

    def add_run_options(self, *names: str) -> None:
        for name in names:
            self.add_argument(f"--{name.replace('_', '-')}", **FLAGS[name])

    def add_axis(self, name: str) -> None:
        flag = dict(FLAGS[name])
        flag["help"] += "; several give one table and a curve"
        self.add_argument(f"--{name}", nargs="+", **flag)


def build_parser(command: str, program: str) -> ArgumentParser:
    """Options that are not given are left out, so that each default is stated once, where it is used."""
    others = "\n".join(f"  {name:<13}{summary}" for name, summary in COMMANDS.items())
    parser = _Parser(
        prog=program if command == "run" else f"{program} {command}",
        description=COMMANDS[command],
        epilog=f"commands:\n{others}" if command == "run" else None,
        formatter_class=RawDescriptionHelpFormatter,
        argument_default=SUPPRESS,
    )
    if command == "run":
        for name in FLAGS:
            if name in _AXES:
                parser.add_axis(name)
            else:
                parser.add_run_options(name)
        return parser
    _ARGUMENTS[command](parser)
    parser.add_run_options("debug")
    return parser


def _list(parser: _Parser) -> None:
    parser.add_argument(
        "name", nargs="?", default=None, help="a method, backbone, objective or suite, or `settings`"
    )
    parser.add_run_options("plugin")


def _records(parser: _Parser) -> None:
    add = parser.add_argument
    add("folders", nargs="*", default=[], metavar="DIR", help="other output folders, to merge into --out")
    add("--suite", metavar="NAME|FILE", help="lay the records out as this suite")
    parser.add_run_options("out", "overwrite")


def _report(parser: _Parser) -> None:
    _records(parser)
    parser.add_argument(
        "--figures",
        nargs="*",
        metavar="WORD",
        help="also write the plots as PDF and PNG: all, or those with these words in their names",
    )


def _leaderboard(parser: _Parser) -> None:
    _records(parser)
    parser.add_argument("--pack", action="store_true", help="move the records into one compressed file")
    add = parser.add_argument_group("LaTeX (--out remembers these)").add_argument
    add("--digits", type=int, metavar="N", help="how many follow a score's decimal point")
    add("--columns", **MANY, metavar="NAME", help="datasets, Average, Rank, Trainable or Seconds, in order")
    add("--label", metavar="LABEL", help="the first table's \\label (default: tab: and the suite's name)")
    add(
        "--math-label",
        dest="math_labels",
        nargs=2,
        action="append",
        metavar=("NAME", "TEXT"),
        help="show a row or column as this text, with maths between $ signs; may be repeated",
    )


def _compare(parser: _Parser) -> None:
    add = parser.add_argument
    add("out", nargs="?", metavar="OUT", help="an output folder (default: results/local)")
    add("--method", required=True, metavar="NAME", help="a method's name, or a row's label")


def _saved_run(parser: _Parser, inputs: str) -> None:
    add = parser.add_argument
    add(
        "run",
        nargs="+",
        help="files in prompts/ or records/, or an --out folder for its best method on validation",
    )
    add("inputs", help=f"{inputs}; or a dataset's name, for its test split")
    add("--out", metavar="FILE.csv", help="where to write the result (default: standard output)")
    parser.add_run_options("overwrite", "weights", "set", "plugin", *_MACHINE)


def _pretrain(parser: _Parser) -> None:
    add = parser.add_argument
    add("--backbone", required=True, metavar="NAME", help="gin, gcn, vig_ti, ...")
    add("--dataset", required=True, metavar="NAME|PATH", help="a dataset's name, or your own files")
    add("--out", required=True, metavar="FILE.safetensors", help="the weights to write")
    add("--objective", metavar="NAME", help="the loss to train with (default: edge_pred)")
    add("--seed", type=int, metavar="N", help="the training seed (default: 0)")
    add("--half", action="store_true", help="store parameters as float16, at half the size")
    add("--overwrite", action="store_true", help="replace --out if it exists")
    parser.add_run_options("epochs", "set", "plugin", *_MACHINE)


def _analyze(parser: _Parser) -> None:
    add = parser.add_argument
    add("images", help="an image, folder or zip")
    add("--backbone", metavar="NAME", help="a ViG or a ViT (default: vig_m)")
    add("--out", metavar="DIR", help="where to write the figures (default: results/local/analysis)")
    add("--layer", type=int, metavar="N", help="the block to look at, from 0; negative counts from the end")
    add("--patch", type=int, nargs=2, metavar=("ROW", "COLUMN"), help="the patch whose neighbours to show")
    add("--image-size", type=int, metavar="N", help="the side that images are resized to")
    add("--epsilon", type=float, metavar="E", help="the threshold of the rank estimate (default: 0.25)")
    parser.add_run_options("overwrite", "weights", "device", "offline")


def _speed(parser: _Parser) -> None:
    add = parser.add_argument
    add("--method", **MANY, metavar="NAME", help="what to time (default: the standard workloads)")
    add("--backbone", metavar="NAME", help="the backbone for --method; its weights are random by default")
    add("--dataset", metavar="NAME|PATH", help="the data for --method (default: the quick run's)")
    add("--seconds", type=float, metavar="S", help="how long to time each thing for (default: 5)")
    add("--seeds", **MANY, type=int, metavar="N", help="seeds to stack, with --set accelerate=true")
    parser.add_run_options("shots", "weights", "set", "plugin", *_MACHINE)


_ARGUMENTS = {
    "list": _list,
    "leaderboard": _leaderboard,
    "report": _report,
    "compare": _compare,
    "predict": lambda parser: _saved_run(parser, "molecules, images or graph files"),
    "evaluate": lambda parser: _saved_run(parser, "labelled molecules, images or graph files"),
    "pretrain": _pretrain,
    "analyze": _analyze,
    "speed": _speed,
}
