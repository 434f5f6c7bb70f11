"""The tables of a campaign's database. A change to them needs a new version and a migration."""

import sqlite3

FORMAT_VERSION = 1

# Statuses that are no failure: those that come with a score, and those of folds that were not run.
SCORED = "ok", "dropped"
NOT_RUN = "skipped", "dropped"
FAILED = f"status NOT IN {('ok', *NOT_RUN)}"

_TABLES = f"""
-- Settings, and the scheduler's last sign of life, as JSON.
CREATE TABLE facts (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE datasets (
    id INTEGER PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL UNIQUE,
    -- JSON list. Datasets that share an entry are one family.
    kin TEXT NOT NULL,
    -- JSON: how the file was read.
    inspection TEXT NOT NULL
);

-- Ids count from zero without gaps, so that they index arrays.
CREATE TABLE problems (
    id INTEGER PRIMARY KEY,
    dataset INTEGER NOT NULL REFERENCES datasets,
    position INTEGER NOT NULL,  -- of the target among the dataset's columns
    target TEXT NOT NULL,
    is_datasetoid INTEGER NOT NULL,
    rows INTEGER NOT NULL,
    attributes INTEGER NOT NULL,
    folds INTEGER NOT NULL,  -- of all repeats
    classes TEXT NOT NULL,  -- JSON: name to count, in the order of the confusion matrices
    UNIQUE (dataset, position)
);

CREATE TABLE descriptions (
    problem INTEGER PRIMARY KEY REFERENCES problems,
    features TEXT NOT NULL,  -- JSON: name to value
    undefined TEXT NOT NULL,  -- JSON: name to reason
    cpu_seconds REAL NOT NULL
);

-- A choice asks for a problem's first `folds` folds. A later one may ask for more.
CREATE TABLE choices (
    turn INTEGER PRIMARY KEY,
    problem INTEGER NOT NULL REFERENCES problems,
    folds INTEGER NOT NULL,
    strategy TEXT NOT NULL,
    done INTEGER NOT NULL DEFAULT 0,
    UNIQUE (problem, folds)
);

CREATE TABLE workers (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    versions TEXT NOT NULL,  -- JSON: library to version
    pace REAL,  -- seconds for a fixed piece of work
    speed REAL NOT NULL DEFAULT 1,  -- against the campaign's first machine
    UNIQUE (name, versions)
);

-- `algorithm` is a position in the portfolio, which can only grow. The protocol cannot change, and
-- a problem is a data hash and a target, so this key identifies everything that decides a score.
CREATE TABLE runs (
    problem INTEGER NOT NULL REFERENCES problems,
    algorithm INTEGER NOT NULL,
    fold INTEGER NOT NULL,
    status TEXT NOT NULL,
    cpu_seconds REAL NOT NULL,
    wall_seconds REAL NOT NULL,
    fit_seconds REAL,  -- of a plain fit, not of a shortcut
    auc REAL,
    tally TEXT,  -- JSON: a confusion matrix whose rows are true classes, or sums of errors
    extra TEXT,  -- JSON: users' metrics
    message TEXT,
    worker INTEGER REFERENCES workers,
    stored_at REAL NOT NULL,
    PRIMARY KEY (problem, algorithm, fold)
);
CREATE INDEX failures ON runs (status) WHERE {FAILED};
CREATE INDEX effort ON runs (worker, cpu_seconds);

-- The runs, folds pooled. Derived, and kept so that resuming need not read every matrix.
-- Its seconds are multiplied by the workers' speeds, so that they compare across machines.
CREATE TABLE scores (
    problem INTEGER NOT NULL REFERENCES problems,
    algorithm INTEGER NOT NULL,
    status TEXT NOT NULL,
    folds INTEGER NOT NULL,
    accuracy REAL,
    balanced_accuracy REAL,
    macro_f1 REAL,
    r2 REAL,
    mae_skill REAL,
    extra TEXT,  -- JSON: users' metrics, averaged over folds
    auc REAL,
    cpu_seconds REAL NOT NULL,
    fit_seconds REAL,
    PRIMARY KEY (problem, algorithm)
) WITHOUT ROWID;
"""


def create_tables(connection: sqlite3.Connection) -> None:
    connection.executescript(f"BEGIN; {_TABLES} PRAGMA user_version = {FORMAT_VERSION};")
