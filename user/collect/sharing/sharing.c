#include "collect/sharing/sharing.h"

#include "binary/access.h"
#include "collect/sharing/board.h"
#include "sharing_records.h"

struct sharing {
    struct process *process;
    struct board *board; /* made for the first address, since most short processes give none */
    int64_t samples;
    int64_t samples_with_address;
};

static void *begin(void *run, const struct collector_context *context)
{
    (void)run;
    struct sharing *sharing = g_new0(struct sharing, 1);
    sharing->process = context->process;
    return sharing;
}

static void handle_record(void *state, const struct record *record, int64_t time_ns)
{
    struct sharing *sharing = state;
    const struct registers *registers = &((const struct sharing_sample *)record)->registers;
    sharing->samples++;
    /* A lone thread shares with nobody, and decoding a large object takes a while. */
    if (threads_live_count(&sharing->process->threads) < 2)
        return;
    const struct mapping *mapping = mappings_find(&sharing->process->mappings, registers->ip);
    const struct access *access =
        mapping ? access_sampled(mapping->object, registers->ip - mapping->bias) : NULL;
    struct sampled_access sampled = {.time_ns = time_ns, .tid = record->tid};
    if (!access || !access_address(access, registers, mapping->bias, &sampled.address))
        return;
    sampled.size = access->size;
    sampled.writes = access->writes;
    sharing->samples_with_address++;
    if (!sharing->board)
        sharing->board = board_new();
    board_add(sharing->board, &sampled);
}

static void store(void *state, struct snapshot *snapshot, struct profile_process *stored)
{
    (void)snapshot;
    const struct sharing *sharing = state;
    struct profile_sharing *figures = profile_add_sharing(stored);
    figures->period_ns = SHARING_PERIOD_NS;
    figures->samples = sharing->samples;
    figures->samples_with_address = sharing->samples_with_address;
    if (sharing->board)
        board_store(sharing->board, figures->pairs);
}

static void release(void *state)
{
    struct sharing *sharing = state;
    g_clear_pointer(&sharing->board, board_free);
    g_free(sharing);
}

static struct sampler sampler(void *run)
{
    (void)run;
    return (struct sampler){"sharing_sample", SAMPLE_USER_TIME, SHARING_PERIOD_NS};
}

const struct collector sharing_collector = {
    .name = "sharing",
    .family = FAMILY_SHARING,
    .sampler = sampler,
    .begin = begin,
    .record = handle_record,
    .store = store,
    .release = release,
};
