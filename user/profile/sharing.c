#include "profile/sharing.h"

#include "base/embed.h"
#include "profile/table.h"

EMBED(sharing_schema, "user/profile/sharing.sql");

static const struct column sharing_pair_columns[] = {
    COLUMN(struct profile_thread_pair, tid_a, COLUMN_NUMBER),
    COLUMN(struct profile_thread_pair, tid_b, COLUMN_NUMBER),
    COLUMN(struct profile_thread_pair, true_samples, COLUMN_NUMBER),
    COLUMN(struct profile_thread_pair, false_samples, COLUMN_NUMBER),
    {0},
};

const struct table sharing_pair_table = {
    .name = "sharing_pair",
    .parent_key = "process_id",
    .shape = SHAPE_ARRAY,
    .offset = offsetof(struct profile_sharing, pairs),
    .row_size = sizeof(struct profile_thread_pair),
    .columns = sharing_pair_columns,
};

static const struct column sharing_columns[] = {
    COLUMN(struct profile_sharing, period_ns, COLUMN_NUMBER),
    COLUMN(struct profile_sharing, samples, COLUMN_NUMBER),
    COLUMN(struct profile_sharing, samples_with_address, COLUMN_NUMBER),
    {0},
};

static const struct table *const sharing_children[] = {&sharing_pair_table, NULL};

const struct table sharing_table = {
    .name = "sharing",
    .parent_key = "process_id",
    .shape = SHAPE_OPTIONAL,
    .offset = offsetof(struct profile_process, sharing),
    .row_size = sizeof(struct profile_sharing),
    .columns = sharing_columns,
    .children = sharing_children,
    .schema = sharing_schema,
};

struct profile_sharing *profile_add_sharing(struct profile_process *process)
{
    return table_add(&sharing_table, process);
}
