"""The options of the commands that run or control the processes of a cluster."""

from argparse import ArgumentParser

from .options import ONE_PER_CORE, add_broker_option, add_flag, add_option


def add_drain_options(parser: ArgumentParser) -> None:
    parser.add_argument("worker", metavar="WORKER", help="the worker's name")
    add_broker_option(parser)
    add_flag(parser, "--wait", "return only when the worker has exited")


def add_worker_options(parser: ArgumentParser) -> None:
    add_broker_option(parser)
    add_option(parser, "--concurrency", "N", "number of concurrent jobs", ONE_PER_CORE, type=int)
    add_option(
        parser,
        "--allow",
        "PACKAGE",
        "also run this package's estimators and functions",
        "none",
        action="append",
    )
    add_option(parser, "--cache", "DIR", "the dataset cache", "~/.cache/metaloom/datasets")
    add_option(parser, "--name", "NAME", "the worker's name in the cluster", "generated")
    add_option(
        parser,
        "--tag",
        "TAG",
        "a tag that algorithms can require",
        "none",
        action="append",
        dest="tags",
    )


def add_monitor_options(parser: ArgumentParser) -> None:
    add_broker_option(parser)
    add_option(parser, "--port", "N", "the port to listen on", "5555", type=int)
    add_option(
        parser,
        "--address",
        "HOST",
        "the address to listen on; any but loopback requires $METALOOM_MONITOR_LOGIN",
        "127.0.0.1",
    )
    add_flag(parser, "--allow-control", "let the page shut down workers and revoke tasks")
