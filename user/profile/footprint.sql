CREATE TABLE footprint (
    process_id INTEGER PRIMARY KEY REFERENCES process,
    cgroup TEXT,
    slurm_job_id TEXT,
    uid INTEGER NOT NULL,
    started_unix_ns INTEGER NOT NULL,
    read_unix_ns INTEGER NOT NULL,
    rss_bytes INTEGER NOT NULL,
    pss_bytes INTEGER,
    swap_bytes INTEGER NOT NULL,
    peak_rss_bytes INTEGER NOT NULL,
    limit_used_bytes INTEGER
);
