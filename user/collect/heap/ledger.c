#include "collect/heap/ledger.h"

#include "process/series.h"

#define SIZE_BINS 46 /* a block's size has 44 bits */

enum peak {
    PEAK_HEAP,
    PEAK_RESIDENT,
    PEAK_KINDS,
};

struct site {
    enum site_kind kind;
    int64_t allocations;
    int64_t allocated_bytes;
    int64_t bytes;
    int64_t blocks;
    /* Of those two, the part that is older than a loss. */
    int64_t doubtful_bytes;
    int64_t doubtful_blocks;
    struct {
        uint64_t serial; /* if the peak's is newer, the site has not changed since that peak */
        int64_t bytes;
    } at_peak[PEAK_KINDS];
};

struct resize {
    uint32_t tid;
    struct block block; /* its address is 0 if the ledger did not know it */
};

struct ledger {
    struct blocks *blocks;
    GArray *sites;
    GArray *resizes; /* those under way */
    uint64_t peak_serials[PEAK_KINDS];

    int64_t bytes;
    int64_t peak_bytes;
    int64_t peak_time_ns;
    int64_t frees;
    int64_t failures;
    int64_t unmatched_frees;
    int64_t unseen_releases;
    uint64_t last_released;
    int64_t loss_time_ns; /* PROFILE_UNKNOWN if nothing was lost */
    struct profile_size_bin sizes[SIZE_BINS];
    struct series series;
};

struct ledger *ledger_new(struct blocks *blocks)
{
    struct ledger *ledger = g_new0(struct ledger, 1);
    ledger->blocks = blocks;
    ledger->sites = g_array_new(false, false, sizeof(struct site));
    ledger->resizes = g_array_new(false, false, sizeof(struct resize));
    ledger->loss_time_ns = PROFILE_UNKNOWN;
    series_init(&ledger->series);
    return ledger;
}

void ledger_free(struct ledger *ledger)
{
    g_array_unref(ledger->sites);
    g_array_unref(ledger->resizes);
    series_clear(&ledger->series);
    g_free(ledger);
}

uint32_t ledger_add_site(struct ledger *ledger, enum site_kind kind)
{
    struct site site = {.kind = kind};
    g_array_append_val(ledger->sites, site);
    return ledger->sites->len - 1;
}

/* The site, with what it held at each peak settled, so that it may change. */
static struct site *settled_site(struct ledger *ledger, uint32_t index)
{
    struct site *site = &g_array_index(ledger->sites, struct site, index);
    for (int peak = 0; peak < PEAK_KINDS; peak++) {
        if (site->at_peak[peak].serial != ledger->peak_serials[peak]) {
            site->at_peak[peak].serial = ledger->peak_serials[peak];
            site->at_peak[peak].bytes = site->bytes;
        }
    }
    return site;
}

static int64_t bytes_of(const struct block *block)
{
    return (int64_t)block->size * block->weight;
}

static void remove_block(struct ledger *ledger, const struct block *block)
{
    struct site *site = settled_site(ledger, block->site);
    site->bytes -= bytes_of(block);
    site->blocks -= block->weight;
    ledger->bytes -= bytes_of(block);
}

static void put_block(struct ledger *ledger, const struct block *block)
{
    struct block replaced;
    if (blocks_put(ledger->blocks, block, &replaced)) {
        remove_block(ledger, &replaced);
        ledger->unseen_releases++;
    }
}

static unsigned size_bin(uint64_t size)
{
    return size <= 1 ? (unsigned)size : g_bit_storage(size - 1) + 1;
}

void ledger_allocate(struct ledger *ledger, const struct block *block, int64_t time_ns)
{
    put_block(ledger, block);
    int64_t bytes = bytes_of(block);
    struct site *site = settled_site(ledger, block->site);
    site->allocations += block->weight;
    site->allocated_bytes += bytes;
    site->blocks += block->weight;
    site->bytes += bytes;
    struct profile_size_bin *bin = &ledger->sizes[size_bin(block->size)];
    bin->allocations += block->weight;
    bin->bytes += bytes;

    ledger->bytes += bytes;
    series_add(&ledger->series, time_ns, ledger->bytes);
    if (ledger->bytes > ledger->peak_bytes) {
        ledger->peak_bytes = ledger->bytes;
        ledger->peak_time_ns = time_ns;
        ledger->peak_serials[PEAK_HEAP]++;
    }
}

static void free_block(struct ledger *ledger, const struct block *block, int64_t time_ns)
{
    remove_block(ledger, block);
    ledger->frees += block->weight;
    series_add(&ledger->series, time_ns, ledger->bytes);
}

void ledger_release(struct ledger *ledger, uint64_t address, int64_t time_ns)
{
    struct block block;
    if (blocks_take(ledger->blocks, address, &block))
        free_block(ledger, &block, time_ns);
    else if (address != ledger->last_released) /* a wrapper's free has called the real one */
        ledger->unmatched_frees++;
    ledger->last_released = address;
}

void ledger_fail(struct ledger *ledger)
{
    ledger->failures++;
}

static bool take_resize(struct ledger *ledger, uint32_t tid, struct block *block)
{
    for (unsigned i = 0; i < ledger->resizes->len; i++) {
        if (g_array_index(ledger->resizes, struct resize, i).tid == tid) {
            *block = g_array_index(ledger->resizes, struct resize, i).block;
            g_array_remove_index_fast(ledger->resizes, i);
            return true;
        }
    }
    return false;
}

void ledger_begin_resize(struct ledger *ledger, uint32_t tid, uint64_t address)
{
    struct resize resize = {.tid = tid};
    struct block abandoned;
    if (take_resize(ledger, tid, &abandoned) && abandoned.address)
        remove_block(ledger, &abandoned);
    blocks_take(ledger->blocks, address, &resize.block);
    g_array_append_val(ledger->resizes, resize);
}

void ledger_end_resize(struct ledger *ledger, uint32_t tid, bool released, int64_t time_ns)
{
    struct block block;
    if (!take_resize(ledger, tid, &block))
        return;
    if (!block.address)
        ledger->unmatched_frees += released;
    else if (released)
        free_block(ledger, &block, time_ns);
    else
        put_block(ledger, &block);
}

void ledger_count_mapping(struct ledger *ledger, uint32_t site, int64_t bytes)
{
    struct site *counted = settled_site(ledger, site);
    counted->allocations++;
    counted->allocated_bytes += bytes;
}

void ledger_change_mapped(struct ledger *ledger, uint32_t site, int64_t bytes, int64_t pieces)
{
    struct site *changed = settled_site(ledger, site);
    changed->bytes += bytes;
    changed->blocks += pieces;
}

void ledger_mark_resident_peak(struct ledger *ledger)
{
    ledger->peak_serials[PEAK_RESIDENT]++;
}

void ledger_credit_resident_peak(struct ledger *ledger, uint32_t site, int64_t bytes)
{
    settled_site(ledger, site)->at_peak[PEAK_RESIDENT].bytes += bytes;
}

void ledger_lose(struct ledger *ledger, int64_t time_ns)
{
    ledger->loss_time_ns = MAX(ledger->loss_time_ns, time_ns);
}

int64_t ledger_unseen_releases(const struct ledger *ledger)
{
    return ledger->unseen_releases;
}

static void doubt(struct ledger *ledger, const struct block *block)
{
    if (!block->address || block->birth > block_birth(ledger->loss_time_ns))
        return;
    struct site *site = &g_array_index(ledger->sites, struct site, block->site);
    site->doubtful_bytes += bytes_of(block);
    site->doubtful_blocks += block->weight;
}

static void count_doubtful(struct ledger *ledger)
{
    if (ledger->loss_time_ns == PROFILE_UNKNOWN || !ledger->blocks)
        return;
    for (unsigned i = 0; i < ledger->sites->len; i++) {
        /* Mappings keep no birth time, so all of them are in doubt. */
        struct site *site = &g_array_index(ledger->sites, struct site, i);
        site->doubtful_bytes = site->kind == SITE_MMAP ? site->bytes : 0;
        site->doubtful_blocks = site->kind == SITE_MMAP ? site->blocks : 0;
    }
    struct block_cursor cursor = {0};
    for (const struct block *block; (block = blocks_next(ledger->blocks, &cursor));)
        doubt(ledger, block);
    for (unsigned i = 0; i < ledger->resizes->len; i++)
        doubt(ledger, &g_array_index(ledger->resizes, struct resize, i).block);
}

void ledger_close(struct ledger *ledger)
{
    count_doubtful(ledger);
    ledger->blocks = NULL;
}

static void store_site(const struct site *site, struct profile_heap *heap)
{
    struct profile_site stored = {
        .kind = site->kind,
        .allocations = site->allocations,
        .allocated_bytes = site->allocated_bytes,
        .peak_bytes = site->at_peak[PEAK_HEAP].bytes,
        .rss_peak_bytes = site->at_peak[PEAK_RESIDENT].bytes,
        .live_bytes = site->bytes - site->doubtful_bytes,
        .live_blocks = site->blocks - site->doubtful_blocks,
        .unknown_bytes = site->doubtful_bytes,
        .lost_bytes = PROFILE_UNKNOWN,
        .lost_blocks = PROFILE_UNKNOWN,
        .indirect_bytes = PROFILE_UNKNOWN,
        .oldest_age_ns = PROFILE_UNKNOWN,
        .mean_age_ns = PROFILE_UNKNOWN,
    };
    g_array_append_val(heap->sites, stored);
    if (site->kind == SITE_HEAP) {
        heap->allocations += stored.allocations;
        heap->allocated_bytes += stored.allocated_bytes;
        heap->live_bytes += stored.live_bytes;
        heap->live_blocks += stored.live_blocks;
        heap->unknown_bytes += stored.unknown_bytes;
    }
}

void ledger_store(struct ledger *ledger, struct profile_heap *heap)
{
    count_doubtful(ledger);
    heap->estimated = ledger->loss_time_ns != PROFILE_UNKNOWN || ledger->unseen_releases;
    heap->frees = ledger->frees;
    heap->failed_allocations = ledger->failures;
    heap->unmatched_frees = ledger->unmatched_frees;
    heap->peak_bytes = ledger->peak_bytes;
    heap->peak_time_ns = ledger->peak_time_ns;
    for (unsigned i = 0; i < ledger->sites->len; i++)
        store_site(settled_site(ledger, i), heap);
    for (unsigned i = 0; i < SIZE_BINS; i++) {
        struct profile_size_bin bin = ledger->sizes[i];
        if (!bin.allocations)
            continue;
        bin.up_to_bytes = i ? INT64_C(1) << (i - 1) : 0;
        g_array_append_val(heap->sizes, bin);
    }
    series_store(&ledger->series, heap->series);
}
