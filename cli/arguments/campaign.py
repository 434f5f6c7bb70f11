"""The options of the commands that create or change a campaign."""

from argparse import ArgumentParser, BooleanOptionalAction

from .options import (
    add_campaign_option,
    add_decision_rule_option,
    add_execution_options,
    add_flag,
    add_json_flag,
    add_learning_options,
    add_option,
    add_read_options,
    add_workers_option,
)


def add_demo_options(parser: ArgumentParser) -> None:
    add_campaign_option(parser, "demo-campaign")
    add_option(parser, "--cpu-budget", "TIME", "CPU time to spend", "90s")
    add_decision_rule_option(parser)
    add_workers_option(parser)


def add_collect_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        nargs="*",
        default=[],
        help="files, directories, openml:N or openml-suite:N; omit to resume",
    )
    add_campaign_option(parser)
    add_json_flag(parser)
    _add_protocol_options(parser)
    _add_scoring_options(parser)
    _add_budget_options(parser)
    add_execution_options(parser, "execution")
    add_read_options(parser)


def _add_protocol_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("fixed when the campaign starts")
    add_option(
        group,
        "--portfolio",
        "NAME",
        "the algorithms: default, wide, regression, wide-regression, pruning or a TOML file; "
        "more may be added later",
        "default or regression, by task",
    )
    add_option(group, "--folds", "K", "number of cross-validation folds", "10", type=int)
    add_option(group, "--repeats", "N", "repetitions of the cross-validation", "1", type=int)
    help_text = "import path of an additional meta-feature"
    add_option(
        group, "--meta-feature", "PATH", help_text, "none", dest="meta_features", action="append"
    )
    add_option(group, "--seed", "N", "seed of folds, algorithms and strategy", "0", type=int)
    add_option(group, "--bins", "N", "bins for the entropy of a numeric attribute", "10", type=int)


def _add_scoring_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("scores and predictions")
    help_text = "import path of an additional metric; earlier runs get it from their predictions"
    add_option(
        group, "--extra-metric", "PATH", help_text, "none", dest="extra_metrics", action="append"
    )
    add_decision_rule_option(group)
    group.add_argument(
        "--predictions",
        action=BooleanOptionalAction,
        help="whether to store out-of-fold predictions, as by default; the campaign remembers it",
    )


def _add_budget_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("choosing problems; with no budget, all are labelled")
    add_option(
        group,
        "--strategy",
        "NAME",
        "default, random, uncertainty, datasets-first or cheapest",
        "default",
    )
    add_option(group, "--max-labels", "N", "labels in the whole campaign", "no limit", type=int)
    add_option(group, "--cpu-budget", "TIME", "CPU time of the whole campaign", "no limit")
    add_flag(group, "--until-stable", "stop when more labels no longer lower the expected regret")
    add_flag(group, "--drop-losers", "eliminate algorithms that clearly trail after three folds")
    add_option(group, "--holdout", "N", "datasets to hold out for testing", "none", type=int)
    group.add_argument(
        "--datasetoids",
        action=BooleanOptionalAction,
        help="whether to label datasetoids too; the campaign remembers it",
    )
    add_option(
        group,
        "--on-upgrade",
        None,
        "what to do with the stored runs after a library upgrade",
        "compare a sample, and stop",
        choices=["keep", "rerun"],
    )
    add_flag(group, "--retry-failed", "repeat the failed runs")
    add_learning_options(group)


def add_set_budget_options(parser: ArgumentParser) -> None:
    add_campaign_option(parser)
    add_option(parser, "--cpu-budget", "TIME", "the campaign's total CPU time", "unchanged")
    add_option(parser, "--max-labels", "N", "the campaign's total labels", "unchanged", type=int)
    add_flag(parser, "--unlimited", "remove the limits that are not given")


def add_remove_options(parser: ArgumentParser) -> None:
    add_campaign_option(parser)
    for noun in ("algorithm", "dataset"):
        help_text = f"delete this {noun} and its results"
        add_option(parser, f"--{noun}", "NAME", help_text, "none", action="append", dest=f"{noun}s")
    add_flag(parser, "--dry-run", "only show what would be deleted")
    add_flag(parser, "--yes", "delete without asking for confirmation")
    add_json_flag(parser)


def add_rerun_options(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATASET", help="the dataset's name in the campaign")
    parser.add_argument("algorithm", metavar="ALGORITHM", help="the algorithm's name")
    add_option(parser, "--target", "COLUMN", "a datasetoid's target", "the dataset's own")
    add_option(parser, "--fold", "N", "the fold's index", "the first that failed, else 0", type=int)
    add_flag(parser, "--pdb", "start the debugger if the run raises an exception")
    add_campaign_option(parser)


def add_export_options(parser: ArgumentParser) -> None:
    add_campaign_option(parser)
    add_option(parser, "--format", "NAME", "csv, parquet, aslib or packed", "csv")
    parser.add_argument("--out", metavar="DIR", required=True, help="the output directory")
    parser.add_argument(
        "--predictions",
        action=BooleanOptionalAction,
        help="whether csv and parquet include the predictions, which reveal every row's target",
    )


def add_import_options(parser: ArgumentParser) -> None:
    parser.add_argument("format", choices=["aslib", "csv"], help="the format of the results")
    parser.add_argument(
        "path", metavar="PATH", help="the directory with description.txt, or the table"
    )
    add_campaign_option(parser)
    add_json_flag(parser)


def add_merge_options(parser: ArgumentParser) -> None:
    parser.add_argument("others", metavar="CAMPAIGN", nargs="+", help="directories, or builtin")
    add_campaign_option(parser)
    add_json_flag(parser)
