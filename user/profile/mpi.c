#include "profile/mpi.h"

#include "base/embed.h"
#include "profile/table.h"

EMBED(mpi_schema, "user/profile/mpi.sql");

static const struct column mpi_routine_columns[] = {
    COLUMN(struct profile_routine, name, COLUMN_TEXT),
    COLUMN(struct profile_routine, calls, COLUMN_NUMBER),
    COLUMN(struct profile_routine, time_ns, COLUMN_NUMBER),
    COLUMN(struct profile_routine, bytes, COLUMN_NUMBER, .optional = true),
    COLUMN(struct profile_routine, untimed_calls, COLUMN_NUMBER),
    {0},
};

const struct table mpi_routine_table = {
    .name = "mpi_routine",
    .parent_key = "process_id",
    .shape = SHAPE_ARRAY,
    .offset = offsetof(struct profile_mpi, routines),
    .row_size = sizeof(struct profile_routine),
    .columns = mpi_routine_columns,
};

static const struct table *const mpi_children[] = {&mpi_routine_table, NULL};

const struct table mpi_table = {
    .name = "mpi",
    .parent_key = "process_id",
    .shape = SHAPE_OPTIONAL,
    .offset = offsetof(struct profile_process, mpi),
    .row_size = sizeof(struct profile_mpi),
    .columns = (const struct column[]){{0}},
    .children = mpi_children,
    .schema = mpi_schema,
};

struct profile_mpi *profile_add_mpi(struct profile_process *process)
{
    return table_add(&mpi_table, process);
}
