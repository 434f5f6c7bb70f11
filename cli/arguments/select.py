"""The options of `select`."""

from argparse import ArgumentParser

from .options import add_execution_options, add_flag, add_json_flag, add_option, add_read_options


def add_select_options(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="FILE", help="its rows with an empty target are the pool")
    add_option(
        parser,
        "--portfolio",
        "NAME",
        "the algorithms: shortlist, default or a TOML file",
        "shortlist",
    )
    add_flag(parser, "--predictions", "the other columns are predictions of trained models")
    add_option(
        parser,
        "--metric",
        "NAME",
        "accuracy, balanced_accuracy, macro_f1, or f1:CLASS for the F1 of one class",
        "balanced_accuracy if one class dominates, else accuracy",
    )
    add_option(
        parser,
        "--method",
        "NAME",
        "the query strategy: default, random, vote, hedge, hedge-corr, med-corr or selector",
        "default; with --simulate: all",
        action="append",
    )
    add_option(
        parser, "--max-labels", "N", "the label budget", "no limit; with --simulate: 320", type=int
    )
    add_option(parser, "--margin", "X", "acceptable score gap to the best", "0.01", type=float)
    add_option(parser, "--med-margin", "X", "the margin that med-corr requires", "0.5", type=float)
    add_option(parser, "--seed", "N", "the random seed", "0", type=int)
    add_json_flag(parser)
    _add_labeling_options(parser)
    _add_simulation_options(parser)
    add_execution_options(parser, "retraining", time_limit="2m")
    add_read_options(parser)


def _add_labeling_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("labelling through files, instead of at the terminal")
    add_option(
        group,
        "--next",
        "N",
        "write and reserve the next N rows to label, as CSV",
        "20 with --out",
        type=int,
    )
    add_option(group, "--out", "FILE", "the file that --next writes", "questions-LABELS.csv")
    add_option(group, "--answers", "FILE", "read a filled-in file", "none", action="append")
    add_option(
        group,
        "--new-class",
        "NAME",
        "accept a new class whose name resembles a known one",
        "none",
        action="append",
    )
    add_option(
        group,
        "--release",
        "FILE",
        "free the rows of a file from --next that will not come back, or of all",
        "none",
        action="append",
    )
    add_option(group, "--export", "FILE", "write the labelled rows", "none")
    add_option(
        group, "--predict", "FILE", "write the best model's and the ensemble's predictions", "none"
    )
    add_option(group, "--answers-db", "FILE", "the database of answers", "NAME.answers.db")


def _add_simulation_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("simulation")
    add_flag(group, "--simulate", "hide the labels, and compare methods")
    add_option(group, "--pool-size", "N", "rows in the pool, up to 80%% of all", "1000", type=int)
    add_option(group, "--batch", "N", "labels between retrainings", "10", type=int)
    add_option(group, "--repeats", "N", "number of random pools", "10", type=int)
    add_option(
        group, "--plot", "FILE", "the HTML plot to write", "simulation.html; with --json: none"
    )
