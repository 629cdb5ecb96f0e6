CREATE TABLE sharing (
    process_id INTEGER PRIMARY KEY REFERENCES process,
    period_ns INTEGER NOT NULL,
    samples INTEGER NOT NULL,
    samples_with_address INTEGER NOT NULL
);

CREATE TABLE sharing_pair (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES sharing,
    tid_a INTEGER NOT NULL,
    tid_b INTEGER NOT NULL,
    true_samples INTEGER NOT NULL,
    false_samples INTEGER NOT NULL
);
