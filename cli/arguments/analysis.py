"""The options of the commands that only read data or a campaign."""

from argparse import ArgumentParser

from .options import (
    add_campaign_option,
    add_decision_rule_option,
    add_execution_options,
    add_flag,
    add_json_flag,
    add_learning_options,
    add_metric_option,
    add_option,
    add_read_options,
    add_workers_option,
)


def add_inspect_options(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="FILE", help="CSV, TSV, Excel, ARFF, KEEL, C4.5 or Parquet")
    add_json_flag(parser)
    add_read_options(parser)


def add_status_options(parser: ArgumentParser) -> None:
    add_campaign_option(parser)
    add_metric_option(parser)
    add_decision_rule_option(parser)
    add_json_flag(parser)
    add_option(
        parser,
        "--broker",
        "URL",
        "show this Redis server's live cluster instead; without URL, $METALOOM_BROKER",
        "none",
        nargs="?",
        const="",
    )
    add_flag(parser, "--watch", "update the output until interrupted")


def add_recommend_options(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="FILE", nargs="+", help="files or directories")
    add_option(
        parser,
        "--campaign",
        "DIR",
        "the campaign to learn from; builtin ships with Metaloom",
        "builtin",
    )
    add_metric_option(parser)
    add_decision_rule_option(parser)
    add_option(parser, "--verify", "K", "cross-validate a shortlist of K algorithms", "0", type=int)
    add_json_flag(parser)
    add_execution_options(parser, "execution of --verify")
    add_read_options(parser)


def add_report_options(parser: ArgumentParser) -> None:
    add_campaign_option(parser)
    add_option(
        parser, "--out", "FILE", "the file to write", "report.html in the campaign directory"
    )
    add_metric_option(parser)
    add_decision_rule_option(parser)


def add_replay_options(parser: ArgumentParser) -> None:
    add_campaign_option(parser)
    add_json_flag(parser)
    add_option(
        parser,
        "--strategy",
        "NAME",
        "a strategy to compare",
        "default, random, uncertainty, datasets-first, cheapest",
        action="append",
    )
    add_option(parser, "--learner", "NAME", "the meta-learner: default or 1nn", "default")
    add_option(parser, "--test", "CAMPAIGN", "test on this campaign's datasets", "none")
    add_option(parser, "--in-flight", "W", "problems pending at a time", "1", type=int)
    add_option(parser, "--max-labels", "N", "labels per simulated campaign", "no limit", type=int)
    add_option(
        parser,
        "--family-folds",
        "K",
        "split the dataset families into K test folds",
        "leave one family out",
        type=int,
    )
    add_option(parser, "--shortlist", "K", "measure the best of K recommendations", "1", type=int)
    add_flag(parser, "--stop-rule", "show where --until-stable would stop")
    add_option(
        parser, "--tie-margin", "X", "scores this close are a tie", "the portfolio's", type=float
    )
    add_option(parser, "--repeats", "N", "repetitions of each simulation", "20", type=int)
    add_option(parser, "--seed", "N", "seed of the first repetition", "0", type=int)
    add_workers_option(parser)
    add_learning_options(parser)
    add_decision_rule_option(parser)
