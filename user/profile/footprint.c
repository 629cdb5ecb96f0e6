#include "profile/footprint.h"

#include "base/embed.h"
#include "profile/table.h"

EMBED(footprint_schema, "user/profile/footprint.sql");

static const struct column footprint_columns[] = {
    COLUMN(struct profile_footprint, cgroup, COLUMN_TEXT, .optional = true),
    COLUMN(struct profile_footprint, slurm_job_id, COLUMN_TEXT, .optional = true),
    COLUMN(struct profile_footprint, uid, COLUMN_NUMBER),
    COLUMN(struct profile_footprint, started_unix_ns, COLUMN_NUMBER),
    COLUMN(struct profile_footprint, read_unix_ns, COLUMN_NUMBER),
    COLUMN(struct profile_footprint, rss_bytes, COLUMN_NUMBER),
    COLUMN(struct profile_footprint, pss_bytes, COLUMN_NUMBER, .optional = true),
    COLUMN(struct profile_footprint, swap_bytes, COLUMN_NUMBER),
    COLUMN(struct profile_footprint, peak_rss_bytes, COLUMN_NUMBER),
    COLUMN(struct profile_footprint, limit_used_bytes, COLUMN_NUMBER, .optional = true),
    {0},
};

const struct table footprint_table = {
    .name = "footprint",
    .parent_key = "process_id",
    .shape = SHAPE_OPTIONAL,
    .offset = offsetof(struct profile_process, footprint),
    .row_size = sizeof(struct profile_footprint),
    .columns = footprint_columns,
    .schema = footprint_schema,
};

struct profile_footprint *profile_add_footprint(struct profile_process *process)
{
    return table_add(&footprint_table, process);
}
