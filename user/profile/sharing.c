#include "profile/sharing.h"

#include "base/embed.h"
#include "profile/table.h"

EMBED(sharing_schema, "user/profile/sharing.sql");

static const char *const cause_names[] = {"same_bytes", "elements", "scalars", "members",
                                          "objects",    "blocks",   "untyped", NULL};
static const char *const shared_kind_names[] = {"global",  "heap",  "stack",
                                                "mapping", "small", NULL};
static const char *const source_names[] = {"timer", "pmu", NULL};

static const struct column thread_pair_columns[] = {
    {"tid_a", offsetof(struct profile_pair, a), .type = COLUMN_NUMBER},
    {"tid_b", offsetof(struct profile_pair, b), .type = COLUMN_NUMBER},
    COLUMN(struct profile_pair, true_samples, COLUMN_NUMBER),
    COLUMN(struct profile_pair, false_samples, COLUMN_NUMBER),
    {0},
};

static const struct column core_pair_columns[] = {
    {"core_a", offsetof(struct profile_pair, a), .type = COLUMN_NUMBER},
    {"core_b", offsetof(struct profile_pair, b), .type = COLUMN_NUMBER},
    COLUMN(struct profile_pair, true_samples, COLUMN_NUMBER),
    COLUMN(struct profile_pair, false_samples, COLUMN_NUMBER),
    {0},
};

#define PAIR_TABLE(table_name, key, parent, field, pair_columns)                                   \
    {                                                                                              \
        .name = (table_name), .parent_key = (key), .shape = SHAPE_ARRAY,                           \
        .offset = offsetof(parent, field), .row_size = sizeof(struct profile_pair),                \
        .columns = (pair_columns)                                                                  \
    }

const struct table sharing_pair_table =
    PAIR_TABLE("sharing_pair", "process_id", struct profile_sharing, pairs, thread_pair_columns);
const struct table sharing_core_pair_table = PAIR_TABLE(
    "sharing_core_pair", "process_id", struct profile_sharing, core_pairs, core_pair_columns);
static const struct table sharing_object_pair_table = PAIR_TABLE(
    "sharing_object_pair", "object_id", struct profile_shared_object, pairs, thread_pair_columns);
static const struct table sharing_object_core_pair_table =
    PAIR_TABLE("sharing_object_core_pair", "object_id", struct profile_shared_object, core_pairs,
               core_pair_columns);

static const struct column peer_columns[] = {
    COLUMN(struct profile_peer, tid, COLUMN_NUMBER),
    COLUMN(struct profile_peer, pid, COLUMN_NUMBER),
    COLUMN(struct profile_peer, rank, COLUMN_NUMBER, .optional = true),
    {0},
};

const struct table sharing_peer_table = {
    .name = "sharing_peer",
    .parent_key = "process_id",
    .shape = SHAPE_ARRAY,
    .offset = offsetof(struct profile_sharing, peers),
    .row_size = sizeof(struct profile_peer),
    .columns = peer_columns,
};

static const struct column access_columns[] = {
    COLUMN(struct profile_access, tid, COLUMN_NUMBER),
    COLUMN(struct profile_access, offset, COLUMN_NUMBER),
    COLUMN(struct profile_access, size, COLUMN_NUMBER),
    COLUMN(struct profile_access, reads, COLUMN_FLAG),
    COLUMN(struct profile_access, writes, COLUMN_FLAG),
    COLUMN(struct profile_access, atomic, COLUMN_FLAG),
    COLUMN(struct profile_access, samples, COLUMN_NUMBER),
    COLUMN(struct profile_access, watchpoint_hits, COLUMN_NUMBER),
    {"stack_id", offsetof(struct profile_access, stack), COLUMN_REFERENCE, .optional = true,
     .target = &stack_table},
    {0},
};

const struct table sharing_access_table = {
    .name = "sharing_access",
    .parent_key = "line_id",
    .shape = SHAPE_ARRAY,
    .offset = offsetof(struct profile_line, accesses),
    .row_size = sizeof(struct profile_access),
    .columns = access_columns,
};

static const struct column field_columns[] = {
    COLUMN(struct profile_field, offset, COLUMN_NUMBER),
    COLUMN(struct profile_field, size, COLUMN_NUMBER),
    COLUMN(struct profile_field, name, COLUMN_TEXT),
    COLUMN(struct profile_field, type, COLUMN_TEXT, .optional = true),
    {0},
};

const struct table sharing_field_table = {
    .name = "sharing_field",
    .parent_key = "line_id",
    .shape = SHAPE_ARRAY,
    .offset = offsetof(struct profile_line, fields),
    .row_size = sizeof(struct profile_field),
    .columns = field_columns,
};

static const struct column line_columns[] = {
    COLUMN(struct profile_line, address, COLUMN_ADDRESS),
    COLUMN(struct profile_line, object_offset, COLUMN_NUMBER),
    COLUMN(struct profile_line, samples, COLUMN_NUMBER),
    COLUMN(struct profile_line, true_samples, COLUMN_NUMBER),
    COLUMN(struct profile_line, false_samples, COLUMN_NUMBER),
    COLUMN(struct profile_line, cause, COLUMN_CHOICE, .choices = cause_names),
    COLUMN(struct profile_line, type, COLUMN_TEXT, .optional = true),
    COLUMN(struct profile_line, type_bytes, COLUMN_NUMBER, .optional = true),
    COLUMN(struct profile_line, first, COLUMN_TEXT, .optional = true),
    COLUMN(struct profile_line, second, COLUMN_TEXT, .optional = true),
    {0},
};

static const struct table *const sharing_line_children[] = {&sharing_access_table,
                                                            &sharing_field_table, NULL};

const struct table sharing_line_table = {
    .name = "sharing_line",
    .parent_key = "object_id",
    .shape = SHAPE_POINTERS,
    .offset = offsetof(struct profile_shared_object, lines),
    .row_size = sizeof(struct profile_line),
    .columns = line_columns,
    .children = sharing_line_children,
};

static const struct column shared_object_columns[] = {
    COLUMN(struct profile_shared_object, kind, COLUMN_CHOICE, .choices = shared_kind_names),
    COLUMN(struct profile_shared_object, name, COLUMN_TEXT),
    COLUMN(struct profile_shared_object, type, COLUMN_TEXT, .optional = true),
    COLUMN(struct profile_shared_object, module, COLUMN_TEXT, .optional = true),
    {"stack_id", offsetof(struct profile_shared_object, stack), COLUMN_REFERENCE, .optional = true,
     .target = &stack_table},
    COLUMN(struct profile_shared_object, size_bytes, COLUMN_NUMBER, .optional = true),
    COLUMN(struct profile_shared_object, true_samples, COLUMN_NUMBER),
    COLUMN(struct profile_shared_object, false_samples, COLUMN_NUMBER),
    COLUMN(struct profile_shared_object, omitted_lines, COLUMN_NUMBER),
    {0},
};

static const struct table *const sharing_object_children[] = {
    &sharing_object_pair_table, &sharing_object_core_pair_table, &sharing_line_table, NULL};

const struct table sharing_object_table = {
    .name = "sharing_object",
    .parent_key = "process_id",
    .shape = SHAPE_POINTERS,
    .offset = offsetof(struct profile_sharing, objects),
    .row_size = sizeof(struct profile_shared_object),
    .columns = shared_object_columns,
    .children = sharing_object_children,
};

static const struct column sharing_columns[] = {
    COLUMN(struct profile_sharing, address_source, COLUMN_CHOICE, .choices = source_names),
    COLUMN(struct profile_sharing, period_ns, COLUMN_NUMBER, .optional = true),
    COLUMN(struct profile_sharing, period_events, COLUMN_NUMBER, .optional = true),
    COLUMN(struct profile_sharing, samples, COLUMN_NUMBER),
    COLUMN(struct profile_sharing, samples_with_address, COLUMN_NUMBER),
    COLUMN(struct profile_sharing, debug_registers, COLUMN_NUMBER),
    COLUMN(struct profile_sharing, watchpoint_hits, COLUMN_NUMBER),
    COLUMN(struct profile_sharing, heap_blocks_known, COLUMN_FLAG),
    COLUMN(struct profile_sharing, object_size_threshold, COLUMN_NUMBER),
    {0},
};

static const struct table *const sharing_children[] = {
    &sharing_pair_table, &sharing_core_pair_table, &sharing_peer_table, &sharing_object_table,
    NULL};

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

struct profile_shared_object *profile_add_shared_object(struct profile_sharing *sharing)
{
    return table_add(&sharing_object_table, sharing);
}

struct profile_line *profile_add_line(struct profile_shared_object *object)
{
    return table_add(&sharing_line_table, object);
}
