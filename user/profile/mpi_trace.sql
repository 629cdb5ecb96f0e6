CREATE TABLE mpi_trace (
    process_id INTEGER PRIMARY KEY REFERENCES mpi,
    dropped_events INTEGER NOT NULL,
    filtered INTEGER NOT NULL
);

CREATE TABLE mpi_communicator (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES mpi_trace,
    identity INTEGER,
    size INTEGER,
    remote_size INTEGER,
    rank INTEGER,
    members TEXT
);

CREATE TABLE mpi_event (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES mpi_trace,
    number INTEGER NOT NULL,
    site_id INTEGER NOT NULL REFERENCES mpi_site,
    tid INTEGER NOT NULL,
    start_ns INTEGER NOT NULL,
    end_ns INTEGER,
    communicator_id INTEGER REFERENCES mpi_communicator,
    bytes INTEGER,
    root INTEGER,
    send_bytes INTEGER,
    receive_bytes INTEGER,
    sequence INTEGER,
    file_offset INTEGER
);

CREATE TABLE mpi_part (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES mpi_trace,
    event_number INTEGER NOT NULL,
    kind TEXT NOT NULL,
    communicator_id INTEGER REFERENCES mpi_communicator,
    peer INTEGER,
    tag INTEGER,
    bytes INTEGER,
    request INTEGER NOT NULL,
    sequence INTEGER
);
