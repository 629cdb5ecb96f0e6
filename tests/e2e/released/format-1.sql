PRAGMA application_id = 1296387412;
PRAGMA user_version = 1;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE run (
    id INTEGER PRIMARY KEY,
    host TEXT,
    boot_id TEXT,
    kernel TEXT,
    memtrace_version TEXT,
    job_id TEXT,
    command TEXT,
    collectors TEXT,
    attach_method TEXT,
    start_unix_ns INTEGER NOT NULL,
    duration_ns INTEGER NOT NULL,
    lost_records INTEGER NOT NULL,
    is_snapshot INTEGER NOT NULL,
    checkpoint TEXT NOT NULL
);
INSERT INTO run VALUES(1,'node1','1',NULL,NULL,NULL,'./app',NULL,NULL,0,1000000000,0,0,'none');
CREATE TABLE run_note (
    id INTEGER PRIMARY KEY,
    run_id INTEGER NOT NULL REFERENCES run,
    text TEXT NOT NULL
);
CREATE TABLE object (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL,
    build_id TEXT
);
INSERT INTO object VALUES(1,'/bin/app',NULL);
CREATE TABLE frame (
    id INTEGER PRIMARY KEY,
    object_id INTEGER REFERENCES object,
    offset INTEGER NOT NULL
);
INSERT INTO frame VALUES(1,1,0);
INSERT INTO frame VALUES(2,1,16);
INSERT INTO frame VALUES(3,1,32);
INSERT INTO frame VALUES(4,1,48);
INSERT INTO frame VALUES(5,1,64);
INSERT INTO frame VALUES(6,1,80);
INSERT INTO frame VALUES(7,1,96);
INSERT INTO frame VALUES(8,1,112);
INSERT INTO frame VALUES(9,1,128);
INSERT INTO frame VALUES(10,1,144);
INSERT INTO frame VALUES(11,1,160);
INSERT INTO frame VALUES(12,1,176);
INSERT INTO frame VALUES(13,1,192);
CREATE TABLE location (
    id INTEGER PRIMARY KEY,
    frame_id INTEGER NOT NULL REFERENCES frame,
    function TEXT,
    file TEXT,
    line INTEGER,
    source TEXT
);
INSERT INTO location VALUES(1,1,'main','/src/app.c',10,'line_of(main);');
INSERT INTO location VALUES(2,2,'load','/src/app.c',11,'line_of(load);');
INSERT INTO location VALUES(3,3,'grow','/src/app.c',12,'line_of(grow);');
INSERT INTO location VALUES(4,4,'solve','/src/app.c',13,'line_of(solve);');
INSERT INTO location VALUES(5,5,'walk','/src/app.c',14,'line_of(walk);');
INSERT INTO location VALUES(6,6,'remember','/src/app.c',15,'line_of(remember);');
INSERT INTO location VALUES(7,7,'tiny','/src/app.c',16,'line_of(tiny);');
INSERT INTO location VALUES(8,8,'reserve','/src/app.c',17,'line_of(reserve);');
INSERT INTO location VALUES(9,9,'exchange','/src/app.c',18,'line_of(exchange);');
INSERT INTO location VALUES(10,10,'work','/src/app.c',19,'line_of(work);');
INSERT INTO location VALUES(11,11,'count','/src/app.c',20,'line_of(count);');
INSERT INTO location VALUES(12,12,'fill','/src/app.c',21,'line_of(fill);');
INSERT INTO location VALUES(13,13,'other','/src/app.c',22,'line_of(other);');
CREATE TABLE stack (
    id INTEGER PRIMARY KEY,
    frame_ids TEXT NOT NULL,
    truncated INTEGER NOT NULL
);
INSERT INTO stack VALUES(1,'[3,2,1]',0);
INSERT INTO stack VALUES(2,'[3,4,1]',0);
INSERT INTO stack VALUES(3,'[5,5,5,4,1]',0);
INSERT INTO stack VALUES(4,'[6,4,1]',0);
INSERT INTO stack VALUES(5,'[7,1]',0);
INSERT INTO stack VALUES(6,'[8,1]',0);
INSERT INTO stack VALUES(7,'[9,1]',0);
INSERT INTO stack VALUES(8,'[11,10]',0);
INSERT INTO stack VALUES(9,'[11,10]',0);
INSERT INTO stack VALUES(10,'[11,10]',0);
INSERT INTO stack VALUES(11,'[12,1]',0);
INSERT INTO stack VALUES(12,'[13,1]',0);
INSERT INTO stack VALUES(13,'[9,1]',0);
INSERT INTO stack VALUES(14,'[11,10]',0);
INSERT INTO stack VALUES(15,'[11,10]',0);
INSERT INTO stack VALUES(16,'[11,10]',0);
INSERT INTO stack VALUES(17,'[12,1]',0);
CREATE TABLE process (
    id INTEGER PRIMARY KEY,
    run_id INTEGER NOT NULL REFERENCES run,
    pid INTEGER NOT NULL,
    inner_pid INTEGER,
    container_id TEXT,
    parent_pid INTEGER,
    start_ticks INTEGER,
    exec_count INTEGER NOT NULL,
    rank INTEGER,
    command TEXT,
    executable TEXT,
    origin TEXT NOT NULL,
    ending TEXT NOT NULL,
    exit_status INTEGER,
    start_ns INTEGER NOT NULL,
    end_ns INTEGER NOT NULL,
    lost_records INTEGER NOT NULL,
    cgroup TEXT,
    memory_limit_bytes INTEGER
);
INSERT INTO process VALUES(1,1,100,NULL,NULL,NULL,NULL,0,0,'./app','/bin/app','exec','exit',0,0,1000000000,0,NULL,NULL);
INSERT INTO process VALUES(2,1,101,NULL,NULL,NULL,NULL,0,1,'./app','/bin/app','exec','exit',0,0,1000000000,0,NULL,NULL);
CREATE TABLE thread (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES process,
    tid INTEGER NOT NULL,
    name TEXT
);
INSERT INTO thread VALUES(1,1,101,'worker');
INSERT INTO thread VALUES(2,1,103,'worker');
INSERT INTO thread VALUES(3,1,102,'worker');
INSERT INTO thread VALUES(4,2,101,'worker');
INSERT INTO thread VALUES(5,2,103,'worker');
INSERT INTO thread VALUES(6,2,102,'worker');
CREATE TABLE process_note (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES process,
    text TEXT NOT NULL
);
CREATE TABLE resident (
    process_id INTEGER PRIMARY KEY REFERENCES process,
    peak_bytes INTEGER NOT NULL,
    peak_anonymous_bytes INTEGER,
    peak_file_bytes INTEGER,
    peak_shared_bytes INTEGER,
    peak_time_ns INTEGER NOT NULL,
    start_bytes INTEGER NOT NULL,
    earlier_peak_bytes INTEGER
);
INSERT INTO resident VALUES(1,67108864,67108864,NULL,NULL,600000000,0,NULL);
INSERT INTO resident VALUES(2,68157440,68157440,NULL,NULL,600000000,0,NULL);
CREATE TABLE resident_point (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES resident,
    time_ns INTEGER NOT NULL,
    highest INTEGER NOT NULL,
    last INTEGER NOT NULL
);
INSERT INTO resident_point VALUES(1,1,600000000,67108864,67108864);
INSERT INTO resident_point VALUES(2,2,600000000,68157440,68157440);
CREATE TABLE cpu_point (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES process,
    time_ns INTEGER NOT NULL,
    cpu_ns INTEGER NOT NULL
);
INSERT INTO cpu_point VALUES(1,1,1000000,1000000);
INSERT INTO cpu_point VALUES(2,2,1000000,1000000);
CREATE TABLE heap (
    process_id INTEGER PRIMARY KEY REFERENCES process,
    estimated INTEGER NOT NULL,
    allocations INTEGER NOT NULL,
    allocated_bytes INTEGER NOT NULL,
    frees INTEGER NOT NULL,
    failed_allocations INTEGER NOT NULL,
    unmatched_frees INTEGER,
    peak_bytes INTEGER NOT NULL,
    peak_time_ns INTEGER NOT NULL,
    live_bytes INTEGER NOT NULL,
    live_blocks INTEGER NOT NULL,
    unknown_bytes INTEGER NOT NULL,
    temporary_allocations INTEGER,
    lost_bytes INTEGER,
    no_verdict TEXT,
    lower_bound TEXT,
    scan_pause_ns INTEGER,
    min_size_bytes INTEGER NOT NULL,
    sample_bytes INTEGER NOT NULL,
    peak_error_bytes INTEGER NOT NULL,
    live_error_bytes INTEGER NOT NULL,
    closed_ns INTEGER
);
INSERT INTO heap VALUES(1,0,438,0,0,0,NULL,10485760,400000000,3145728,0,0,NULL,2097152,NULL,NULL,NULL,0,0,0,0,NULL);
INSERT INTO heap VALUES(2,0,1,0,0,0,NULL,1048576,400000000,0,0,0,NULL,0,NULL,NULL,NULL,0,0,0,0,NULL);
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
    lost_bytes INTEGER,
    lost_blocks INTEGER,
    indirect_bytes INTEGER,
    keeper TEXT NOT NULL,
    suppression TEXT,
    trend TEXT NOT NULL,
    growth_bytes_per_minute INTEGER NOT NULL,
    oldest_age_ns INTEGER,
    mean_age_ns INTEGER,
    temporary_allocations INTEGER,
    resizes INTEGER NOT NULL,
    moved_bytes INTEGER,
    longest_chain INTEGER,
    peak_error_bytes INTEGER NOT NULL,
    live_error_bytes INTEGER NOT NULL
);
INSERT INTO heap_site VALUES(1,1,'heap',1,1,0,4194304,1048576,0,0,0,0,NULL,NULL,'program',NULL,'none',0,NULL,NULL,NULL,0,NULL,NULL,0,0);
INSERT INTO heap_site VALUES(2,1,'heap',2,2,0,2097152,2097152,1048576,1,0,0,NULL,NULL,'program',NULL,'none',0,NULL,NULL,NULL,0,NULL,NULL,0,0);
INSERT INTO heap_site VALUES(3,1,'heap',3,30,0,3145728,0,0,0,0,0,NULL,NULL,'program',NULL,'none',0,NULL,NULL,NULL,0,NULL,NULL,0,0);
INSERT INTO heap_site VALUES(4,1,'heap',4,400,0,1047552,1048576,1048576,400,0,1048576,400,NULL,'program',NULL,'none',0,NULL,NULL,NULL,0,NULL,NULL,0,0);
INSERT INTO heap_site VALUES(5,1,'heap',5,5,0,1024,0,1048576,5,0,1048576,5,NULL,'suppressed','tiny','none',0,NULL,NULL,NULL,0,NULL,NULL,0,0);
INSERT INTO heap_site VALUES(6,1,'mmap',6,1,0,8388608,8388608,0,0,0,NULL,NULL,NULL,'program',NULL,'none',0,NULL,NULL,NULL,0,NULL,NULL,0,0);
INSERT INTO heap_site VALUES(7,2,'heap',12,1,0,1048576,0,0,0,0,0,NULL,NULL,'program',NULL,'none',0,NULL,NULL,NULL,0,NULL,NULL,0,0);
CREATE TABLE heap_size (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES heap,
    up_to_bytes INTEGER NOT NULL,
    allocations INTEGER NOT NULL,
    bytes INTEGER NOT NULL
);
INSERT INTO heap_size VALUES(1,1,1024,438,0);
INSERT INTO heap_size VALUES(2,2,1024,1,0);
CREATE TABLE heap_point (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES heap,
    time_ns INTEGER NOT NULL,
    highest INTEGER NOT NULL,
    last INTEGER NOT NULL
);
INSERT INTO heap_point VALUES(1,1,400000000,10485760,10485760);
INSERT INTO heap_point VALUES(2,1,800000000,3145728,3145728);
INSERT INTO heap_point VALUES(3,2,400000000,1048576,1048576);
INSERT INTO heap_point VALUES(4,2,800000000,0,0);
CREATE TABLE heap_site_point (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES heap,
    site INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    lowest INTEGER NOT NULL,
    highest INTEGER NOT NULL,
    last INTEGER NOT NULL
);
CREATE TABLE heap_site_thread (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES heap,
    site INTEGER NOT NULL,
    tid INTEGER,
    allocations INTEGER NOT NULL,
    allocated_bytes INTEGER NOT NULL
);
CREATE TABLE heap_lost_link (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES heap,
    site INTEGER NOT NULL,
    holder INTEGER NOT NULL,
    bytes INTEGER NOT NULL
);
CREATE TABLE mpi (
    process_id INTEGER PRIMARY KEY REFERENCES process,
    library TEXT,
    world_size INTEGER,
    init_ns INTEGER,
    finalize_ns INTEGER,
    elapsed_ns INTEGER,
    user_ns INTEGER,
    system_ns INTEGER,
    voluntary_switches INTEGER,
    involuntary_switches INTEGER,
    cpu INTEGER,
    windowed INTEGER NOT NULL,
    estimated INTEGER NOT NULL,
    sends_known INTEGER NOT NULL
);
INSERT INTO mpi VALUES(1,NULL,NULL,NULL,NULL,1000000000,NULL,NULL,NULL,NULL,NULL,0,0,1);
INSERT INTO mpi VALUES(2,NULL,NULL,NULL,NULL,1000000000,NULL,NULL,NULL,NULL,NULL,0,0,1);
CREATE TABLE mpi_routine (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES mpi,
    name TEXT NOT NULL,
    class TEXT NOT NULL,
    calls INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    bytes INTEGER,
    untimed_calls INTEGER NOT NULL,
    bounded_calls INTEGER NOT NULL,
    failed_calls INTEGER NOT NULL,
    estimated INTEGER NOT NULL
);
INSERT INTO mpi_routine VALUES(1,1,'MPI_Send','send',1,1000000,1024,0,0,0,0);
INSERT INTO mpi_routine VALUES(2,2,'MPI_Send','send',1,1000000,3072,0,0,0,0);
CREATE TABLE mpi_bin (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES mpi,
    routine TEXT NOT NULL,
    kind TEXT NOT NULL,
    up_to INTEGER NOT NULL,
    calls INTEGER NOT NULL,
    bytes INTEGER,
    time_ns INTEGER NOT NULL
);
INSERT INTO mpi_bin VALUES(1,1,'MPI_Send','bytes',4096,1,1024,1000000);
INSERT INTO mpi_bin VALUES(2,2,'MPI_Send','bytes',4096,1,3072,1000000);
CREATE TABLE mpi_site (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES mpi,
    routine TEXT NOT NULL,
    class TEXT NOT NULL,
    stack_id INTEGER NOT NULL REFERENCES stack,
    calls INTEGER NOT NULL,
    bytes INTEGER,
    time_ns INTEGER NOT NULL,
    estimated INTEGER NOT NULL
);
INSERT INTO mpi_site VALUES(1,1,'MPI_Send','send',7,1,1024,1000000,0);
INSERT INTO mpi_site VALUES(2,2,'MPI_Send','send',13,1,3072,1000000,0);
CREATE TABLE mpi_send (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES mpi,
    peer INTEGER,
    messages INTEGER NOT NULL,
    bytes INTEGER
);
INSERT INTO mpi_send VALUES(1,1,1,1,1024);
INSERT INTO mpi_send VALUES(2,2,0,1,3072);
CREATE TABLE mpi_incident (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES mpi,
    kind TEXT NOT NULL,
    routine TEXT NOT NULL,
    stack_id INTEGER NOT NULL REFERENCES stack,
    tid INTEGER NOT NULL,
    count INTEGER NOT NULL,
    start_ns INTEGER,
    error_code INTEGER,
    error TEXT,
    peer INTEGER,
    tag INTEGER
);
CREATE TABLE mpi_trace (
    process_id INTEGER PRIMARY KEY REFERENCES mpi,
    dropped_events INTEGER NOT NULL,
    filtered INTEGER NOT NULL
);
INSERT INTO mpi_trace VALUES(1,0,0);
INSERT INTO mpi_trace VALUES(2,0,0);
CREATE TABLE mpi_communicator (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES mpi_trace,
    identity INTEGER,
    size INTEGER,
    remote_size INTEGER,
    rank INTEGER,
    members TEXT
);
INSERT INTO mpi_communicator VALUES(1,1,0,2,0,0,'0-1');
INSERT INTO mpi_communicator VALUES(2,2,0,2,0,1,'0-1');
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
INSERT INTO mpi_event VALUES(1,1,0,1,1,100000000,200000000,1,512,NULL,NULL,NULL,0,NULL);
INSERT INTO mpi_event VALUES(2,1,1,1,1,400000000,700000000,1,512,NULL,NULL,NULL,1,NULL);
INSERT INTO mpi_event VALUES(3,1,2,1,1,850000000,900000000,1,512,NULL,NULL,NULL,2,NULL);
INSERT INTO mpi_event VALUES(4,2,0,2,1,100000000,200000000,2,512,NULL,NULL,NULL,0,NULL);
INSERT INTO mpi_event VALUES(5,2,1,2,1,400000000,700000000,2,512,NULL,NULL,NULL,1,NULL);
INSERT INTO mpi_event VALUES(6,2,2,2,1,850000000,900000000,2,512,NULL,NULL,NULL,2,NULL);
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
INSERT INTO mpi_part VALUES(1,1,1,'send',1,1,0,512,0,0);
INSERT INTO mpi_part VALUES(2,1,0,'receive',1,1,0,512,0,0);
INSERT INTO mpi_part VALUES(3,2,1,'send',2,0,0,512,0,0);
INSERT INTO mpi_part VALUES(4,2,0,'receive',2,0,0,512,0,0);
CREATE TABLE sharing (
    process_id INTEGER PRIMARY KEY REFERENCES process,
    address_source TEXT NOT NULL,
    period_ns INTEGER,
    period_events INTEGER,
    samples INTEGER NOT NULL,
    samples_with_address INTEGER NOT NULL,
    debug_registers INTEGER NOT NULL,
    watchpoint_hits INTEGER NOT NULL,
    heap_blocks_known INTEGER NOT NULL,
    object_size_threshold INTEGER NOT NULL
);
INSERT INTO sharing VALUES(1,'timer',1000000,NULL,400,300,0,0,0,0);
INSERT INTO sharing VALUES(2,'timer',1000000,NULL,400,300,0,0,0,0);
CREATE TABLE sharing_pair (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES sharing,
    tid_a INTEGER NOT NULL,
    tid_b INTEGER NOT NULL,
    true_samples INTEGER NOT NULL,
    false_samples INTEGER NOT NULL
);
INSERT INTO sharing_pair VALUES(1,1,101,102,10,90);
INSERT INTO sharing_pair VALUES(2,2,101,102,10,90);
CREATE TABLE sharing_core_pair (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES sharing,
    core_a INTEGER NOT NULL,
    core_b INTEGER NOT NULL,
    true_samples INTEGER NOT NULL,
    false_samples INTEGER NOT NULL
);
INSERT INTO sharing_core_pair VALUES(1,1,0,3,10,90);
INSERT INTO sharing_core_pair VALUES(2,2,0,3,10,90);
CREATE TABLE sharing_peer (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES sharing,
    tid INTEGER NOT NULL,
    pid INTEGER NOT NULL,
    rank INTEGER
);
CREATE TABLE sharing_object (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES sharing,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    type TEXT,
    module TEXT,
    stack_id INTEGER REFERENCES stack,
    size_bytes INTEGER,
    true_samples INTEGER NOT NULL,
    false_samples INTEGER NOT NULL,
    omitted_lines INTEGER NOT NULL
);
INSERT INTO sharing_object VALUES(1,1,'global','counters','struct counter[2]',NULL,NULL,16,10,90,0);
INSERT INTO sharing_object VALUES(2,2,'global','counters','struct counter[2]',NULL,NULL,16,10,90,0);
CREATE TABLE sharing_object_pair (
    id INTEGER PRIMARY KEY,
    object_id INTEGER NOT NULL REFERENCES sharing_object,
    tid_a INTEGER NOT NULL,
    tid_b INTEGER NOT NULL,
    true_samples INTEGER NOT NULL,
    false_samples INTEGER NOT NULL
);
INSERT INTO sharing_object_pair VALUES(1,1,101,102,10,90);
INSERT INTO sharing_object_pair VALUES(2,2,101,102,10,90);
CREATE TABLE sharing_object_core_pair (
    id INTEGER PRIMARY KEY,
    object_id INTEGER NOT NULL REFERENCES sharing_object,
    core_a INTEGER NOT NULL,
    core_b INTEGER NOT NULL,
    true_samples INTEGER NOT NULL,
    false_samples INTEGER NOT NULL
);
CREATE TABLE sharing_line (
    id INTEGER PRIMARY KEY,
    object_id INTEGER NOT NULL REFERENCES sharing_object,
    address INTEGER NOT NULL,
    object_offset INTEGER NOT NULL,
    samples INTEGER NOT NULL,
    true_samples INTEGER NOT NULL,
    false_samples INTEGER NOT NULL,
    cause TEXT NOT NULL,
    type TEXT,
    type_bytes INTEGER,
    first TEXT,
    second TEXT
);
INSERT INTO sharing_line VALUES(1,1,16448,0,200,10,90,'elements','struct counter',8,NULL,NULL);
INSERT INTO sharing_line VALUES(2,2,16448,0,200,10,90,'elements','struct counter',8,NULL,NULL);
CREATE TABLE sharing_access (
    id INTEGER PRIMARY KEY,
    line_id INTEGER NOT NULL REFERENCES sharing_line,
    tid INTEGER NOT NULL,
    offset INTEGER NOT NULL,
    size INTEGER NOT NULL,
    reads INTEGER NOT NULL,
    writes INTEGER NOT NULL,
    atomic INTEGER NOT NULL,
    samples INTEGER NOT NULL,
    watchpoint_hits INTEGER NOT NULL,
    stack_id INTEGER REFERENCES stack
);
INSERT INTO sharing_access VALUES(1,1,101,0,8,0,1,0,101,0,8);
INSERT INTO sharing_access VALUES(2,1,103,4,8,1,0,0,103,0,9);
INSERT INTO sharing_access VALUES(3,1,102,8,8,0,1,0,102,0,10);
INSERT INTO sharing_access VALUES(4,2,101,0,8,0,1,0,101,0,14);
INSERT INTO sharing_access VALUES(5,2,103,4,8,1,0,0,103,0,15);
INSERT INTO sharing_access VALUES(6,2,102,8,8,0,1,0,102,0,16);
CREATE TABLE sharing_field (
    id INTEGER PRIMARY KEY,
    line_id INTEGER NOT NULL REFERENCES sharing_line,
    offset INTEGER NOT NULL,
    size INTEGER NOT NULL,
    name TEXT NOT NULL,
    type TEXT
);
INSERT INTO sharing_field VALUES(1,1,0,8,'counters[0]',NULL);
INSERT INTO sharing_field VALUES(2,1,8,8,'counters[1]',NULL);
INSERT INTO sharing_field VALUES(3,2,0,8,'counters[0]',NULL);
INSERT INTO sharing_field VALUES(4,2,8,8,'counters[1]',NULL);
CREATE TABLE pages (
    process_id INTEGER PRIMARY KEY REFERENCES process,
    sample_bytes INTEGER NOT NULL,
    start_ns INTEGER NOT NULL,
    start_bytes INTEGER NOT NULL,
    end_bytes INTEGER NOT NULL,
    samples INTEGER NOT NULL,
    faulted_bytes INTEGER NOT NULL,
    rss_peak_bytes INTEGER NOT NULL,
    touched_bytes INTEGER NOT NULL,
    untouched_bytes INTEGER
);
INSERT INTO pages VALUES(1,262144,0,0,0,0,0,3145728,0,NULL);
INSERT INTO pages VALUES(2,262144,0,0,0,0,0,3145728,0,NULL);
CREATE TABLE pages_site (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES pages,
    kind TEXT NOT NULL,
    stack_id INTEGER NOT NULL REFERENCES stack,
    samples INTEGER NOT NULL,
    faulted_bytes INTEGER NOT NULL,
    huge_bytes INTEGER NOT NULL,
    rss_peak_bytes INTEGER NOT NULL,
    touched_bytes INTEGER NOT NULL
);
INSERT INTO pages_site VALUES(1,1,'anonymous',11,0,5242880,0,3145728,0);
INSERT INTO pages_site VALUES(2,2,'anonymous',17,0,5242880,0,3145728,0);
CREATE TABLE pages_untouched (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES pages,
    stack_id INTEGER NOT NULL REFERENCES stack,
    blocks INTEGER NOT NULL,
    allocated_bytes INTEGER NOT NULL,
    untouched_bytes INTEGER NOT NULL
);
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
CREATE VIEW stack_frame (stack_id, depth, frame_id) AS
SELECT stack.id, element.key, element.value FROM stack, json_each(stack.frame_ids) AS element;
CREATE VIEW processes AS
SELECT process.id, host, pid, rank AS mpi_rank, process.command, executable, exit_status,
       heap.peak_bytes, resident.peak_bytes AS peak_rss_bytes, heap.live_bytes,
       CASE WHEN heap.lost_bytes NOTNULL THEN coalesce(own.lost_bytes, 0) END AS lost_bytes,
       heap.estimated, checkpoint = 'none' AND process.lost_records = 0 AS complete
FROM process
JOIN run ON run.id = run_id
JOIN resident ON resident.process_id = process.id
LEFT JOIN heap ON heap.process_id = process.id
LEFT JOIN (SELECT process_id, sum(lost_bytes) AS lost_bytes FROM heap_site
           WHERE keeper = 'program' GROUP BY process_id) AS own ON own.process_id = process.id;
CREATE VIEW notes AS
SELECT process.id AS process_id, text FROM run_note JOIN process USING (run_id)
UNION ALL SELECT process_id, text FROM process_note
UNION ALL SELECT process_id, 'There is no leak verdict: ' || no_verdict || '.'
          FROM heap WHERE no_verdict NOTNULL
UNION ALL SELECT process_id, 'Lost bytes are a lower bound: what ' || lower_bound
                             || ' points to counts as reachable.'
          FROM heap WHERE lower_bound NOTNULL;
CREATE VIEW threads AS
SELECT thread.id, process_id, host, pid, tid AS posix_tid, rank AS mpi_rank, process.command, name
FROM thread JOIN process ON process.id = process_id JOIN run ON run.id = run_id;
CREATE VIEW functions AS
SELECT DISTINCT function AS name FROM location WHERE function IS NOT NULL;
CREATE VIEW files AS
SELECT file AS path, 'source' AS kind, NULL AS build_id FROM location WHERE file IS NOT NULL
UNION SELECT path, 'object', build_id FROM object;
CREATE INDEX location_by_frame ON location (frame_id);
CREATE VIEW frames AS
SELECT stack_id, depth,
       (SELECT count(*) FROM location AS later
        WHERE later.frame_id = frame.id AND later.id > location.id) AS inline_depth,
       function, file, line, path AS object, offset
FROM stack_frame
JOIN frame ON frame.id = stack_frame.frame_id
LEFT JOIN object ON object.id = object_id
LEFT JOIN location ON location.frame_id = frame.id;
CREATE VIEW call_paths AS
SELECT stack.id AS stack_id, function, file, line, object.path AS object, truncated,
       (SELECT group_concat(name, ' < ') FROM (
            SELECT coalesce(function, printf('%s+0x%x', object, offset)) AS name FROM frames
            WHERE stack_id = stack.id ORDER BY depth, inline_depth DESC)) AS path
FROM stack
LEFT JOIN frame ON frame.id = json_extract(frame_ids, '$[0]')
LEFT JOIN object ON object.id = object_id
LEFT JOIN location ON location.id = (SELECT min(id) FROM location WHERE frame_id = frame.id);
CREATE VIEW leaks AS
SELECT process_id, stack_id, keeper, suppression, site.live_bytes, site.live_blocks,
       site.lost_bytes, lost_blocks, indirect_bytes, trend, growth_bytes_per_minute, oldest_age_ns,
       site.live_error_bytes, estimated, lower_bound NOTNULL AS lower_bound
FROM heap_site AS site JOIN heap USING (process_id)
WHERE kind = 'heap' AND (site.live_bytes > 0 OR trend = 'growing');
CREATE VIEW data AS
WITH first_site AS (SELECT process_id, min(id) AS id FROM heap_site GROUP BY process_id),
figure (process_id, tid, stack_id, detail, metric, value, estimated) AS (
    SELECT process_id, tid, stack_id, kind, metric.value,
           CASE metric.key WHEN 0 THEN own.allocations ELSE own.allocated_bytes END, estimated
    FROM (SELECT process_id, first_site.id + site AS site_id, tid, allocations, allocated_bytes
          FROM heap_site_thread JOIN first_site USING (process_id)
          UNION ALL
          SELECT process_id, id, NULL, allocations, allocated_bytes FROM heap_site
          WHERE id NOT IN (SELECT first_site.id + site
                           FROM heap_site_thread JOIN first_site USING (process_id))) AS own
    JOIN (SELECT id, stack_id, kind FROM heap_site) AS site ON site.id = site_id
    JOIN heap USING (process_id)
    CROSS JOIN json_each('["allocations", "allocated_bytes"]') AS metric
    UNION ALL
    SELECT process_id, NULL, stack_id, kind, metric.value,
           CASE metric.key WHEN 0 THEN site.peak_bytes WHEN 1 THEN rss_peak_bytes
               WHEN 2 THEN site.live_bytes WHEN 3 THEN site.live_blocks
               WHEN 4 THEN iif(kind = 'heap' AND keeper = 'program' AND site.live_bytes,
                               site.lost_bytes, 0)
               WHEN 5 THEN site.unknown_bytes WHEN 6 THEN growth_bytes_per_minute
               WHEN 7 THEN iif(kind = 'heap', site.temporary_allocations, 0)
               WHEN 8 THEN resizes ELSE iif(resizes, moved_bytes, 0) END,
           estimated OR (metric.key = 4 AND lower_bound NOTNULL)
    FROM heap_site AS site JOIN heap USING (process_id)
    CROSS JOIN json_each('["peak_bytes", "rss_peak_bytes", "live_bytes", "live_blocks",
        "lost_bytes", "unknown_bytes", "growth_bytes_per_minute", "temporary_allocations",
        "resizes", "moved_bytes"]') AS metric
    UNION ALL
    SELECT process_id, NULL, stack_id, kind, metric.value,
           CASE metric.key WHEN 0 THEN faulted_bytes WHEN 1 THEN rss_peak_bytes
               ELSE touched_bytes END, 1
    FROM pages_site
    CROSS JOIN json_each('["faulted_bytes", "touched_peak_bytes", "touched_bytes"]') AS metric
    UNION ALL
    SELECT process_id, NULL, stack_id, 'heap', 'untouched_bytes', untouched_bytes, 1
    FROM pages_untouched
    UNION ALL
    SELECT process_id, NULL, stack_id, routine, metric.value,
           CASE metric.key WHEN 0 THEN calls WHEN 1 THEN bytes ELSE time_ns END, estimated
    FROM mpi_site CROSS JOIN json_each('["mpi_calls", "mpi_bytes", "mpi_time_ns"]') AS metric
    UNION ALL
    SELECT process_id, tid, access.stack_id, name, 'sharing_samples', access.samples, 1
    FROM sharing_access AS access
    JOIN sharing_line ON sharing_line.id = line_id
    JOIN sharing_object ON sharing_object.id = object_id
)
SELECT process_id, (SELECT id FROM thread WHERE process_id = figure.process_id AND tid = figure.tid)
       AS thread_id, stack_id, detail, metric, value, estimated
FROM figure WHERE value IS NOT 0;
CREATE INDEX thread_by_tid ON thread (process_id, tid);
COMMIT;
