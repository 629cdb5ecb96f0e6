#include "collect/heap/heap.h"

#include "base/units.h"
#include "collect/heap/functions.h"
#include "collect/heap/sites.h"
#include "heap_records.h"
#include "process/memory.h"
#include "process/procfs.h"

#include <sys/mman.h>

struct heap {
    GHashTable *functions; /* the run's: struct heap_functions by object */
    struct collector_context context;
    struct ledger *ledger;
    struct sites *sites;
    struct ranges *ranges;
    bool has_allocator;
    bool mmap_is_rewritten;
};

static void *create(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)heap_functions_free);
}

static void destroy(void *run)
{
    g_hash_table_unref(run);
}

static void plan_object(void *run, struct plan *plan)
{
    g_hash_table_insert(run, plan->object, heap_functions_plan(plan));
}

static void *begin(void *run, const struct collector_context *context)
{
    struct heap *heap = g_new0(struct heap, 1);
    heap->functions = run;
    heap->context = *context;
    heap->ledger = ledger_new(context->process->blocks);
    heap->sites = sites_new(heap->ledger, run, context);
    heap->ranges = ranges_new(heap->ledger);
    return heap;
}

static uint32_t find_site(struct heap *heap, enum site_kind kind, const struct record *header,
                          const struct stack *stack)
{
    return sites_find(heap->sites, kind, stacks_path(heap->context.stacks, header->tid, stack));
}

static void handle_allocation(struct heap *heap, const struct heap_allocation *record,
                              int64_t time_ns)
{
    /* Resizing to 0 bytes frees the block, and may give none back. */
    bool failed = !record->address && record->size;
    if (record->resized)
        ledger_end_resize(heap->ledger, record->header.tid, !failed, time_ns);
    if (failed)
        ledger_fail(heap->ledger);
    if (!record->address)
        return;
    struct block block = {
        .address = record->address,
        .size = record->size,
        .weight = 1,
        .site = find_site(heap, SITE_HEAP, &record->header, &record->stack),
        .birth = block_birth(time_ns),
    };
    ledger_allocate(heap->ledger, &block, time_ns);
    if (record->header.flags & ALLOCATION_RAISED_RESIDENT)
        ledger_credit_resident_peak(heap->ledger, block.site, (int64_t)record->size);
}

static struct range range_of(uint64_t start, uint64_t size)
{
    return (struct range){start, start + size};
}

/* `owned`: whether it is anonymous memory, which belongs to the site that made the call. */
static uint32_t add_mapping(struct heap *heap, const struct heap_mapping *record, uint64_t size,
                            bool owned, bool fixed, struct caller caller)
{
    uint32_t site = owned && !(record->header.flags & MAPPING_BY_ALLOCATOR)
                        ? find_site(heap, SITE_MMAP, &record->header, &record->stack)
                        : NO_SITE;
    if (site != NO_SITE)
        ledger_count_mapping(heap->ledger, site, (int64_t)size);
    ranges_map(heap->ranges, range_of(record->result, size), site, fixed, caller);
    return site;
}

static void handle_mmap(struct heap *heap, const struct heap_mapping *record, struct caller caller)
{
    uint64_t size = record->arguments[1], flags = record->arguments[3];
    uint32_t site =
        add_mapping(heap, record, size, flags & MAP_ANONYMOUS, flags & MAP_FIXED, caller);
    const struct resident *resident = &heap->context.process->resident;
    if (site != NO_SITE && flags & (MAP_POPULATE | MAP_LOCKED) && resident->now == resident->peak)
        ledger_credit_resident_peak(heap->ledger, site, (int64_t)size);
}

static void handle_mremap(struct heap *heap, const struct heap_mapping *record,
                          struct caller caller)
{
    uint64_t old = record->arguments[0], flags = record->arguments[3];
    bool owned = ranges_site_at(heap->ranges, old) != NO_SITE;
    if (!(flags & MREMAP_DONTUNMAP))
        ranges_unmap(heap->ranges, range_of(old, record->arguments[1]), caller);
    add_mapping(heap, record, record->arguments[2], owned, flags & MREMAP_FIXED, caller);
}

static void handle_record(void *state, const struct record *record, int64_t time_ns)
{
    struct heap *heap = state;
    const struct heap_release *release = (const struct heap_release *)record;
    const struct heap_mapping *mapping = (const struct heap_mapping *)record;
    struct caller caller = {record->tid, time_ns};
    switch (record->type) {
    case HEAP_FREE:
        ledger_release(heap->ledger, release->address, time_ns);
        break;
    case HEAP_RESIZING:
        ledger_begin_resize(heap->ledger, record->tid, release->address);
        break;
    case HEAP_ALLOCATION:
        handle_allocation(heap, (const struct heap_allocation *)record, time_ns);
        break;
    case HEAP_MMAP:
        handle_mmap(heap, mapping, caller);
        break;
    case HEAP_MUNMAP:
        ranges_unmap(heap->ranges, range_of(mapping->arguments[0], mapping->arguments[1]), caller);
        break;
    case HEAP_MREMAP:
        handle_mremap(heap, mapping, caller);
    }
}

/* Some unmaps went unseen between the rewriting and memtrace's noticing it. */
static void forget_unmapped(struct heap *heap)
{
    g_autofree char *maps = procfs_read(process_id(heap->context.process), "maps");
    uint64_t end = 0;
    struct region region;
    for (char *cursor = maps; mappings_next_region(&cursor, &region); end = region.end)
        ranges_forget(heap->ranges, (struct range){end, region.start});
}

static void inspect(void *state, bool last)
{
    struct heap *heap = state;
    const struct process *process = heap->context.process;
    for (unsigned i = 0; i < process->mappings.all->len; i++) {
        const struct mapping *mapping = &g_array_index(process->mappings.all, struct mapping, i);
        const struct heap_functions *functions =
            g_hash_table_lookup(heap->functions, mapping->object);
        if (!functions)
            continue;
        heap->has_allocator |= functions->has_allocator;
        for (unsigned j = 0; j < functions->mappers->len && !heap->mmap_is_rewritten; j++)
            heap->mmap_is_rewritten = !memory_has_original_code(
                process, mapping, g_array_index(functions->mappers, struct symbol, j).address);
    }
    if (last && heap->mmap_is_rewritten)
        forget_unmapped(heap);
}

static bool wants(void *state, int condition)
{
    return condition == WHEN_MMAP_IS_REWRITTEN && ((struct heap *)state)->mmap_is_rewritten;
}

static void resident_peak(void *state)
{
    ledger_mark_resident_peak(((struct heap *)state)->ledger);
}

static void lost(void *state, int64_t time_ns)
{
    ledger_lose(((struct heap *)state)->ledger, time_ns);
}

static void end(void *state)
{
    struct heap *heap = state;
    ledger_close(heap->ledger);
    g_clear_pointer(&heap->ranges, ranges_free);
}

static void store(void *state, struct snapshot *snapshot, struct profile_process *stored)
{
    struct heap *heap = state;
    struct profile *profile = snapshot_profile(snapshot);
    ledger_store(heap->ledger, profile_add_heap(stored));
    sites_store(heap->sites, snapshot, stored->heap);
    if (!heap->has_allocator) {
        stored->heap->estimated = true;
        notes_store_one(profile, stored->notes,
                        "No allocator was found in it, as in a static program without symbols, so "
                        "its heap is unknown, not empty.");
    }
    if (ledger_unseen_releases(heap->ledger) && !stored->lost_records)
        notes_store_one(profile, stored->notes,
                        "At least %s blocks were freed by a function that memtrace does not probe, "
                        "so its heap figures are too high.",
                        units_count(ledger_unseen_releases(heap->ledger)).text);
    if (heap->mmap_is_rewritten && stored->origin != ORIGIN_ATTACH)
        notes_store_one(profile, stored->notes,
                        "A library in it replaced mmap; mappings made just after that may be "
                        "missing. The heap figures are not affected.");
}

static void release(void *state)
{
    struct heap *heap = state;
    g_clear_pointer(&heap->ranges, ranges_free);
    sites_free(heap->sites);
    ledger_free(heap->ledger);
    g_free(heap);
}

const struct collector heap_collector = {
    .name = "heap",
    .family = FAMILY_HEAP,
    .create = create,
    .destroy = destroy,
    .plan = plan_object,
    .begin = begin,
    .record = handle_record,
    .store = store,
    .release = release,
    .inspect = inspect,
    .wants = wants,
    .resident_peak = resident_peak,
    .lost = lost,
    .end = end,
};
