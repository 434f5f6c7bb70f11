CREATE TABLE attributes (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL  -- JSON
);
CREATE TABLE datasets (
    id INTEGER PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL UNIQUE,
    family_keys TEXT NOT NULL,  -- JSON list. Datasets that share a key are one family
    inspection TEXT NOT NULL  -- JSON: how the file was read
);
CREATE TABLE problems (
    id INTEGER PRIMARY KEY,  -- from zero without gaps, so that it indexes arrays
    dataset INTEGER NOT NULL REFERENCES datasets,
    target_index INTEGER NOT NULL,  -- among the dataset's columns
    target TEXT NOT NULL,
    is_datasetoid INTEGER NOT NULL,
    row_count INTEGER NOT NULL,
    attribute_count INTEGER NOT NULL,
    fold_count INTEGER NOT NULL,  -- of all repeats
    class_counts TEXT NOT NULL,  -- JSON: name to count, in the order of the confusion matrices
    UNIQUE (dataset, target_index)
);
CREATE TABLE descriptions (
    problem INTEGER PRIMARY KEY REFERENCES problems,
    features TEXT NOT NULL,  -- JSON: name to value
    undefined TEXT NOT NULL,  -- JSON: name to reason
    cpu_seconds REAL NOT NULL
);
CREATE TABLE choices (
    id INTEGER PRIMARY KEY,
    problem INTEGER NOT NULL REFERENCES problems,
    fold_count INTEGER NOT NULL,
    strategy TEXT NOT NULL,
    is_done INTEGER NOT NULL DEFAULT 0,
    UNIQUE (problem, fold_count)
);
CREATE TABLE workers (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    versions TEXT NOT NULL,  -- JSON: library to version
    calibration_seconds REAL,  -- CPU time of a fixed workload
    speed REAL NOT NULL DEFAULT 1,  -- relative to the campaign's first machine
    UNIQUE (name, versions)
);
CREATE TABLE failure_causes (
    id INTEGER PRIMARY KEY,
    traceback TEXT NOT NULL,  -- empty if there is none
    warnings TEXT NOT NULL,  -- JSON list
    UNIQUE (traceback, warnings)
);
CREATE TABLE runs (
    problem INTEGER NOT NULL REFERENCES problems,
    algorithm INTEGER NOT NULL,
    fold INTEGER NOT NULL,
    status TEXT NOT NULL,
    cpu_seconds REAL NOT NULL,
    wall_seconds REAL NOT NULL,
    fit_seconds REAL,  -- of a plain fit; NULL after a fast path
    auc REAL,
    score_statistics TEXT,  -- JSON: a confusion matrix whose rows are true classes, or error sums
    custom_metrics TEXT,  -- JSON: name to value
    message TEXT,
    worker INTEGER REFERENCES workers,
    stored_at REAL NOT NULL,
    failure_cause INTEGER REFERENCES failure_causes,
    log_loss REAL,
    tuned_statistics TEXT,  -- JSON: metric to the confusion matrix of the classes chosen for it
    predict_seconds REAL,
    peak_memory_bytes INTEGER,
    has_predictions INTEGER NOT NULL DEFAULT 0,  -- staged, or in the problem's file
    best_iteration INTEGER,  -- where early stopping ended the fit
    PRIMARY KEY (problem, algorithm, fold)
);
CREATE INDEX failed_runs ON runs (status) WHERE status NOT IN ('ok', 'skipped', 'dropped');
CREATE INDEX runs_by_worker ON runs (worker, cpu_seconds);
CREATE TABLE staged_predictions (
    problem INTEGER NOT NULL REFERENCES problems,
    algorithm INTEGER NOT NULL,
    fold INTEGER NOT NULL,
    content BLOB NOT NULL,  -- from `encode_predictions`
    PRIMARY KEY (problem, algorithm, fold)
);
CREATE TABLE scores (
    problem INTEGER NOT NULL REFERENCES problems,
    algorithm INTEGER NOT NULL,
    status TEXT NOT NULL,
    fold_count INTEGER NOT NULL,  -- of successful runs
    accuracy REAL,
    balanced_accuracy REAL,
    macro_f1 REAL,
    r2 REAL,
    mae_skill REAL,
    custom_metrics TEXT,  -- JSON: name to mean over folds
    auc REAL,
    cpu_seconds REAL NOT NULL,
    fit_seconds REAL,
    log_loss REAL,
    tuned_balanced_accuracy REAL,
    tuned_macro_f1 REAL,
    accuracy_tuned_for_balanced_accuracy REAL,
    accuracy_tuned_for_macro_f1 REAL,
    predict_seconds REAL,
    PRIMARY KEY (problem, algorithm)
) WITHOUT ROWID;
PRAGMA user_version = 4;
