"""Functions that add an option to a parser, and the options that several commands share."""

from argparse import ArgumentParser, _ActionsContainer
from typing import Any

lazy from ...common.data.read_options import READ_OPTION_SPECS

Options = dict[str, Any]

ONE_PER_CORE = "one per core"


def add_flag(group: _ActionsContainer, flag: str, help_text: str) -> None:
    group.add_argument(flag, action="store_true", help=help_text)


def add_option(
    group: _ActionsContainer,
    flag: str,
    metavar: str | None,
    help_text: str,
    default_text: str,
    **argparse_keywords: Any,
) -> None:
    """Add an option that takes a value. `default_text` is only displayed."""
    if argparse_keywords.get("action") == "append":
        help_text += "; repeatable"
    help_text += f" (default: {default_text})"
    group.add_argument(flag, metavar=metavar, help=help_text, **argparse_keywords)


def add_verbose_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-v",
        "--verbose",
        action="store_true",
        help="log debug messages and tracebacks to standard error",
    )


def add_json_flag(parser: ArgumentParser) -> None:
    add_flag(parser, "--json", "print one JSON document")


def add_campaign_option(parser: ArgumentParser, default_text: str = "campaign") -> None:
    add_option(parser, "--campaign", "DIR", "the campaign directory", default_text)


def add_broker_option(group: _ActionsContainer) -> None:
    add_option(group, "--broker", "URL", "the cluster's Redis server", "$METALOOM_BROKER")


def add_workers_option(group: _ActionsContainer) -> None:
    add_option(group, "--workers", "N", "number of local processes", ONE_PER_CORE, type=int)


def add_metric_option(group: _ActionsContainer) -> None:
    add_option(
        group,
        "--metric",
        "NAME",
        "the metric to rank by: accuracy, balanced_accuracy, macro_f1, auc, log_loss, r2, "
        "mae_skill or an import path",
        "the campaign's",
    )


def add_decision_rule_option(group: _ActionsContainer) -> None:
    add_option(
        group,
        "--decision-rule",
        None,
        "rank by classes that are chosen for the metric, or by those of the estimator's predict",
        "the campaign's",
        choices=["tuned", "predict"],
    )


def add_read_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading data")
    for spec in READ_OPTION_SPECS.values():
        flag = f"--{spec.name.replace('_', '-')}"
        if spec.is_flag:
            add_flag(group, flag, spec.help.text)
        else:
            add_option(
                group,
                flag,
                spec.help.metavar,
                spec.help.text,
                spec.help.default_text,
                choices=spec.choices,
                action="append" if spec.is_repeatable else "store",
            )


def add_learning_options(group: _ActionsContainer) -> None:
    add_flag(group, "--whole-labels", "always run every fold of a problem")
    add_metric_option(group)
    add_option(
        group,
        "--features",
        None,
        "the meta-features to learn from: the two of Prudêncio et al. (2011), or all",
        "all",
        choices=["paper", "all"],
    )
    add_option(
        group,
        "--scaling",
        None,
        "the scaling of meta-features for nearest neighbours",
        "rank",
        choices=["rank", "range", "standard"],
    )


def add_execution_options(parser: ArgumentParser, title: str, time_limit: str = "10m") -> None:
    group = parser.add_argument_group(title)
    add_option(group, "--time-limit", "TIME", "timeout of each run", time_limit)
    add_option(
        group,
        "--memory-limit",
        "SIZE",
        "memory limit of each run",
        "an equal share for each process, up to 4G",
    )
    add_workers_option(group)
    add_broker_option(group)
