#include "profile/heap.h"

#include "base/embed.h"
#include "profile/table.h"

EMBED(heap_schema, "user/profile/heap.sql");

static const char *const kind_names[] = {"heap", "mmap", NULL};

static const struct column heap_site_columns[] = {
    COLUMN(struct profile_site, kind, COLUMN_CHOICE, .choices = kind_names),
    {"stack_id", offsetof(struct profile_site, stack), COLUMN_REFERENCE, .target = &stack_table},
    COLUMN(struct profile_site, allocations, COLUMN_NUMBER),
    COLUMN(struct profile_site, allocated_bytes, COLUMN_NUMBER),
    COLUMN(struct profile_site, peak_bytes, COLUMN_NUMBER),
    COLUMN(struct profile_site, rss_peak_bytes, COLUMN_NUMBER),
    COLUMN(struct profile_site, live_bytes, COLUMN_NUMBER),
    COLUMN(struct profile_site, live_blocks, COLUMN_NUMBER),
    COLUMN(struct profile_site, unknown_bytes, COLUMN_NUMBER),
    COLUMN(struct profile_site, lost_bytes, COLUMN_NUMBER, .optional = true),
    {0},
};

const struct table heap_site_table = {
    .name = "heap_site",
    .parent_key = "process_id",
    .shape = SHAPE_ARRAY,
    .offset = offsetof(struct profile_heap, sites),
    .row_size = sizeof(struct profile_site),
    .columns = heap_site_columns,
};

static const struct column heap_size_columns[] = {
    COLUMN(struct profile_size_bin, up_to_bytes, COLUMN_NUMBER),
    COLUMN(struct profile_size_bin, allocations, COLUMN_NUMBER),
    COLUMN(struct profile_size_bin, bytes, COLUMN_NUMBER),
    {0},
};

const struct table heap_size_table = {
    .name = "heap_size",
    .parent_key = "process_id",
    .shape = SHAPE_ARRAY,
    .offset = offsetof(struct profile_heap, sizes),
    .row_size = sizeof(struct profile_size_bin),
    .columns = heap_size_columns,
};

static const struct table heap_point_table = {
    .name = "heap_point",
    .parent_key = "process_id",
    .shape = SHAPE_ARRAY,
    .offset = offsetof(struct profile_heap, series),
    .row_size = sizeof(struct profile_point),
    .columns = point_columns,
};

static const struct column heap_columns[] = {
    COLUMN(struct profile_heap, estimated, COLUMN_FLAG),
    COLUMN(struct profile_heap, allocations, COLUMN_NUMBER),
    COLUMN(struct profile_heap, allocated_bytes, COLUMN_NUMBER),
    COLUMN(struct profile_heap, frees, COLUMN_NUMBER),
    COLUMN(struct profile_heap, failed_allocations, COLUMN_NUMBER),
    COLUMN(struct profile_heap, unmatched_frees, COLUMN_NUMBER),
    COLUMN(struct profile_heap, peak_bytes, COLUMN_NUMBER),
    COLUMN(struct profile_heap, peak_time_ns, COLUMN_NUMBER),
    COLUMN(struct profile_heap, live_bytes, COLUMN_NUMBER),
    COLUMN(struct profile_heap, live_blocks, COLUMN_NUMBER),
    COLUMN(struct profile_heap, unknown_bytes, COLUMN_NUMBER),
    {0},
};

static const struct table *const heap_children[] = {&heap_site_table, &heap_size_table,
                                                    &heap_point_table, NULL};

const struct table heap_table = {
    .name = "heap",
    .parent_key = "process_id",
    .shape = SHAPE_OPTIONAL,
    .offset = offsetof(struct profile_process, heap),
    .row_size = sizeof(struct profile_heap),
    .columns = heap_columns,
    .children = heap_children,
    .schema = heap_schema,
};

struct profile_heap *profile_add_heap(struct profile_process *process)
{
    return table_add(&heap_table, process);
}
