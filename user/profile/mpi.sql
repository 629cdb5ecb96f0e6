CREATE TABLE mpi (
    process_id INTEGER PRIMARY KEY REFERENCES process
);

CREATE TABLE mpi_routine (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES mpi,
    name TEXT NOT NULL,
    calls INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    bytes INTEGER,
    untimed_calls INTEGER NOT NULL
);
