CREATE TABLE heap (
    process_id INTEGER PRIMARY KEY REFERENCES process,
    estimated INTEGER NOT NULL,
    allocations INTEGER NOT NULL,
    allocated_bytes INTEGER NOT NULL,
    frees INTEGER NOT NULL,
    failed_allocations INTEGER NOT NULL,
    unmatched_frees INTEGER NOT NULL,
    peak_bytes INTEGER NOT NULL,
    peak_time_ns INTEGER NOT NULL,
    live_bytes INTEGER NOT NULL,
    live_blocks INTEGER NOT NULL,
    unknown_bytes INTEGER NOT NULL
);

CREATE TABLE heap_site (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES heap,
    kind TEXT NOT NULL,
    stack_id INTEGER NOT NULL REFERENCES stack,
    allocations INTEGER NOT NULL,
    allocated_bytes INTEGER NOT NULL,
    peak_bytes INTEGER NOT NULL,
    rss_peak_bytes INTEGER NOT NULL,
    live_bytes INTEGER NOT NULL,
    live_blocks INTEGER NOT NULL,
    unknown_bytes INTEGER NOT NULL,
    lost_bytes INTEGER
);

CREATE TABLE heap_size (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES heap,
    up_to_bytes INTEGER NOT NULL,
    allocations INTEGER NOT NULL,
    bytes INTEGER NOT NULL
);

CREATE TABLE heap_point (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES heap,
    time_ns INTEGER NOT NULL,
    highest INTEGER NOT NULL,
    last INTEGER NOT NULL
);
