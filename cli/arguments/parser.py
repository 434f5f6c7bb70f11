"""The command table, and the parser that is built from it.

An option has the name of the API's keyword argument. An option that is omitted is not passed, so
the API's default applies. `--help` shows defaults as text, because importing the API takes a
second; tests/cli/test_arguments.py compares them with the real ones.
"""

from argparse import SUPPRESS, ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Callable, Collection
from typing import NamedTuple

from .analysis import (
    add_inspect_options,
    add_recommend_options,
    add_replay_options,
    add_report_options,
    add_status_options,
)
from .campaign import (
    add_collect_options,
    add_demo_options,
    add_export_options,
    add_import_options,
    add_merge_options,
    add_remove_options,
    add_rerun_options,
    add_set_budget_options,
)
from .cluster import add_drain_options, add_monitor_options, add_worker_options
from .models import add_fit_options, add_predict_options
from .options import (
    add_campaign_option,
    add_flag,
    add_verbose_flag,
)
from .select import add_select_options


class CommandSyntax(NamedTuple):
    """What is needed to parse a command and to print its help."""

    summary: str
    add_options: Callable[[ArgumentParser], None]
    examples: list[str]


def build_parser(argv: Collection[str] | None = None) -> ArgumentParser:
    """Build the parser. Given `argv`, add options only to the commands in it, which is faster."""
    parser = ArgumentParser(
        prog="metaloom",
        description="Learn which machine-learning algorithm suits which dataset, for little CPU.",
        epilog="Start with `metaloom demo`. Each command has its own --help, with examples.",
    )
    add_flag(parser, "--version", "show the version and exit")
    add_verbose_flag(parser)
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, syntax in COMMAND_SYNTAX.items():
        subparser = subparsers.add_parser(
            name,
            help=syntax.summary,
            description=syntax.summary,
            epilog="\n  ".join(["examples:", *syntax.examples]),
            formatter_class=RawDescriptionHelpFormatter,
            argument_default=SUPPRESS,
        )
        if argv is None or name in argv:
            add_verbose_flag(subparser)
            syntax.add_options(subparser)
    return parser


COMMAND_SYNTAX = {
    "demo": CommandSyntax(
        "Run a small real campaign, and show what it learned.",
        add_demo_options,
        ["metaloom demo", "metaloom demo --cpu-budget 30s --workers 2"],
    ),
    "inspect": CommandSyntax(
        "Show how a file is read.",
        add_inspect_options,
        ["metaloom inspect data.csv", "metaloom inspect data.xlsx --target class --ignore notes"],
    ),
    "collect": CommandSyntax(
        "Start, extend or resume a campaign.",
        add_collect_options,
        [
            "metaloom collect my-datasets/ --cpu-budget 30m --holdout 10",
            "metaloom collect --cpu-budget 1h    # resume with a larger budget",
        ],
    ),
    "status": CommandSyntax(
        "Show progress, cost, workers and failures.",
        add_status_options,
        [
            "metaloom status",
            "metaloom status --campaign builtin --json",
            "metaloom status --broker redis://HOST --watch",
        ],
    ),
    "recommend": CommandSyntax(
        "Rank the algorithms for new data.",
        add_recommend_options,
        ["metaloom recommend data.csv", "metaloom recommend data.csv --target class --verify 3"],
    ),
    "fit": CommandSyntax(
        "Train a model on a table, and save it.",
        add_fit_options,
        [
            "metaloom fit data.csv --out model.skops",
            "metaloom fit data.csv --target price --time-budget 60s --out model.skops",
        ],
    ),
    "predict": CommandSyntax(
        "Apply a saved model to every row of a table.",
        add_predict_options,
        ["metaloom predict model.skops new.csv --out predictions.csv"],
    ),
    "select": CommandSyntax(
        "Find the best algorithm with few labelled rows.",
        add_select_options,
        [
            "metaloom select unlabelled.csv --target class",
            "metaloom select unlabelled.csv --target class --next 50 --out batch.csv",
            "metaloom select unlabelled.csv --target class --answers batch.csv",
            "metaloom select labelled.csv --simulate",
        ],
    ),
    "report": CommandSyntax(
        "Write one HTML page about a campaign.",
        add_report_options,
        ["metaloom report", "metaloom report --campaign builtin --out builtin.html"],
    ),
    "replay": CommandSyntax(
        "Compare strategies on stored labels, without running an algorithm.",
        add_replay_options,
        [
            "metaloom replay --campaign builtin --family-folds 10",
            "metaloom replay --strategy default --strategy random --stop-rule",
        ],
    ),
    "export": CommandSyntax(
        "Write the meta-data to files.",
        add_export_options,
        ["metaloom export --out meta-data", "metaloom export --format aslib --out scenario"],
    ),
    "import": CommandSyntax(
        "Create a campaign from an ASlib scenario or a table of results.",
        add_import_options,
        ["metaloom import aslib scenario/ --campaign imported", "metaloom import csv results.csv"],
    ),
    "merge": CommandSyntax(
        "Add the results of other campaigns to this one.",
        add_merge_options,
        ["metaloom merge campaign-a campaign-b --campaign merged"],
    ),
    "remove": CommandSyntax(
        "Delete algorithms or datasets from a campaign.",
        add_remove_options,
        ["metaloom remove --algorithm svm --dataset iris"],
    ),
    "rerun": CommandSyntax(
        "Repeat a stored run in the foreground, for debugging.",
        add_rerun_options,
        ["metaloom rerun iris svm --fold 3 --pdb"],
    ),
    "pause": CommandSyntax(
        "Make a running campaign send no more jobs.", add_campaign_option, ["metaloom pause"]
    ),
    "resume": CommandSyntax(
        "Continue a paused campaign.", add_campaign_option, ["metaloom resume"]
    ),
    "set-budget": CommandSyntax(
        "Change the budget of a running campaign.",
        add_set_budget_options,
        ["metaloom set-budget --cpu-budget 2h"],
    ),
    "drain": CommandSyntax(
        "Make a worker finish its jobs and exit.",
        add_drain_options,
        ["metaloom drain gpu-1 --broker redis://HOST --wait"],
    ),
    "worker": CommandSyntax(
        "Run a cluster's jobs on this machine.",
        add_worker_options,
        ["metaloom worker --broker redis://HOST --concurrency 4 --allow lightgbm"],
    ),
    "monitor": CommandSyntax(
        "Start Flower, to monitor the cluster in a browser.",
        add_monitor_options,
        ["metaloom monitor --broker redis://HOST --port 8080"],
    ),
}
