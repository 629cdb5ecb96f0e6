-- The views that stay as they are when the tables change. docs/queries.md explains them.

CREATE VIEW threads AS
SELECT thread.id, thread.process_id, run.host, process.pid, thread.tid AS posix_tid,
       process.rank AS mpi_rank, process.command, thread.name
FROM thread JOIN process ON process.id = thread.process_id JOIN run ON run.id = process.run_id;

CREATE VIEW functions AS
SELECT min(id) AS id, function AS name FROM location WHERE function IS NOT NULL GROUP BY function;

CREATE VIEW files AS
SELECT min(id) AS id, file AS path FROM location WHERE file IS NOT NULL GROUP BY file;
