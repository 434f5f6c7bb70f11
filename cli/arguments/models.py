"""The options of `fit` and `predict`."""

from argparse import ArgumentParser

from .options import (
    add_broker_option,
    add_decision_rule_option,
    add_json_flag,
    add_metric_option,
    add_option,
    add_read_options,
    add_workers_option,
)


def add_fit_options(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="FILE", help="the training table")
    parser.add_argument("--out", metavar="MODEL", required=True, help="the model file to write")
    add_option(
        parser,
        "--time-budget",
        "TIME",
        "search for an ensemble within this wall-clock time, such as 60s",
        "fit one recommended algorithm",
    )
    add_metric_option(parser)
    add_decision_rule_option(parser)
    add_option(parser, "--campaign", "DIR", "the campaign to learn from", "builtin")
    add_option(parser, "--seed", "N", "seed of the folds and algorithms", "0", type=int)
    add_json_flag(parser)
    group = parser.add_argument_group("execution of a search")
    add_workers_option(group)
    add_broker_option(group)
    add_read_options(parser)


def add_predict_options(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file from `metaloom fit`")
    parser.add_argument("data", metavar="FILE", help="the new rows")
    parser.add_argument(
        "--out", metavar="FILE", required=True, help="the .csv, .tsv or .parquet file to write"
    )
    add_option(parser, "--sheet", "NAME", "the workbook sheet to read", "the largest")
    add_option(
        parser,
        "--allow",
        "PACKAGE",
        "let the model use this package's code; only for files that you trust",
        "none",
        action="append",
    )
    add_json_flag(parser)
