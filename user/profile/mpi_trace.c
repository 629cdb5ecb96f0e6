#include "profile/mpi_trace.h"

#include "base/embed.h"
#include "profile/table.h"

EMBED(mpi_trace_schema, "user/profile/mpi_trace.sql");

static const char *const part_kinds[] = {"send",       "receive",       "request", "completion",
                                         "send_block", "receive_block", "probe",   NULL};

static const struct column mpi_communicator_columns[] = {
    COLUMN(struct profile_communicator, identity, COLUMN_NUMBER, .optional = true),
    COLUMN(struct profile_communicator, size, COLUMN_NUMBER, .optional = true),
    COLUMN(struct profile_communicator, remote_size, COLUMN_NUMBER, .optional = true),
    COLUMN(struct profile_communicator, rank, COLUMN_NUMBER, .optional = true),
    COLUMN(struct profile_communicator, members, COLUMN_TEXT, .optional = true),
    {0},
};

const struct table mpi_communicator_table = {
    .name = "mpi_communicator",
    .parent_key = "process_id",
    .shape = SHAPE_POINTERS,
    .offset = offsetof(struct profile_trace, communicators),
    .row_size = sizeof(struct profile_communicator),
    .columns = mpi_communicator_columns,
};

static const struct column mpi_event_columns[] = {
    COLUMN(struct profile_event, number, COLUMN_NUMBER),
    {"site_id", offsetof(struct profile_event, site), COLUMN_REFERENCE, .target = &mpi_site_table},
    COLUMN(struct profile_event, tid, COLUMN_NUMBER),
    COLUMN(struct profile_event, start_ns, COLUMN_NUMBER),
    COLUMN(struct profile_event, end_ns, COLUMN_NUMBER, .optional = true),
    {"communicator_id", offsetof(struct profile_event, communicator), COLUMN_REFERENCE,
     .optional = true, .target = &mpi_communicator_table},
    COLUMN(struct profile_event, bytes, COLUMN_NUMBER, .optional = true),
    COLUMN(struct profile_event, root, COLUMN_NUMBER, .optional = true),
    COLUMN(struct profile_event, send_bytes, COLUMN_NUMBER, .optional = true),
    COLUMN(struct profile_event, receive_bytes, COLUMN_NUMBER, .optional = true),
    COLUMN(struct profile_event, sequence, COLUMN_NUMBER, .optional = true),
    COLUMN(struct profile_event, file_offset, COLUMN_NUMBER, .optional = true),
    {0},
};

const struct table mpi_event_table = {
    .name = "mpi_event",
    .parent_key = "process_id",
    .shape = SHAPE_ARRAY,
    .offset = offsetof(struct profile_trace, events),
    .row_size = sizeof(struct profile_event),
    .columns = mpi_event_columns,
};

static const struct column mpi_part_columns[] = {
    COLUMN(struct profile_part, event_number, COLUMN_NUMBER),
    COLUMN(struct profile_part, kind, COLUMN_CHOICE, .choices = part_kinds),
    {"communicator_id", offsetof(struct profile_part, communicator), COLUMN_REFERENCE,
     .optional = true, .target = &mpi_communicator_table},
    COLUMN(struct profile_part, peer, COLUMN_NUMBER, .optional = true),
    COLUMN(struct profile_part, tag, COLUMN_NUMBER, .optional = true),
    COLUMN(struct profile_part, bytes, COLUMN_NUMBER, .optional = true),
    COLUMN(struct profile_part, request, COLUMN_NUMBER),
    COLUMN(struct profile_part, sequence, COLUMN_NUMBER, .optional = true),
    {0},
};

const struct table mpi_part_table = {
    .name = "mpi_part",
    .parent_key = "process_id",
    .shape = SHAPE_ARRAY,
    .offset = offsetof(struct profile_trace, parts),
    .row_size = sizeof(struct profile_part),
    .columns = mpi_part_columns,
};

static const struct column mpi_trace_columns[] = {
    COLUMN(struct profile_trace, dropped_events, COLUMN_NUMBER),
    COLUMN(struct profile_trace, filtered, COLUMN_FLAG),
    {0},
};

static const struct table *const mpi_trace_children[] = {&mpi_communicator_table, &mpi_event_table,
                                                         &mpi_part_table, NULL};

const struct table mpi_trace_table = {
    .name = "mpi_trace",
    .parent_key = "process_id",
    .shape = SHAPE_OPTIONAL,
    .offset = offsetof(struct profile_mpi, trace),
    .row_size = sizeof(struct profile_trace),
    .columns = mpi_trace_columns,
    .children = mpi_trace_children,
    .schema = mpi_trace_schema,
};

struct profile_trace *profile_add_trace(struct profile_mpi *mpi)
{
    return table_add(&mpi_trace_table, mpi);
}

struct profile_communicator *profile_add_communicator(struct profile_trace *trace)
{
    return table_add(&mpi_communicator_table, trace);
}

struct profile_parts profile_event_parts(const struct profile_trace *trace,
                                         const struct profile_event *event)
{
    const struct profile_part *parts = (const void *)trace->parts->data;
    size_t first = 0;
    for (size_t end = trace->parts->len; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (parts[middle].event_number < event->number)
            first = middle + 1;
        else
            end = middle;
    }
    size_t count = 0;
    while (first + count < trace->parts->len && parts[first + count].event_number == event->number)
        count++;
    return (struct profile_parts){count ? parts + first : NULL, count};
}
