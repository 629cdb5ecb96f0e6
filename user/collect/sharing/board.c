#include "collect/sharing/board.h"

/* A prime, so that strided arrays spread over it. */
#define BOARD_SLOTS 127

struct posting {
    uint64_t line;
    uint64_t bytes; /* a bit for each that was written */
    int64_t time_ns;
    uint32_t tid;
};

struct board {
    struct posting postings[BOARD_SLOTS];
    GHashTable *pairs; /* a set of struct profile_pair */
};

static unsigned hash_pair(const void *key)
{
    const struct profile_pair *pair = key;
    return (unsigned)(pair->a * 65599 + pair->b);
}

static gboolean equal_pairs(const void *a, const void *b)
{
    const struct profile_pair *first = a, *second = b;
    return first->a == second->a && first->b == second->b;
}

struct board *board_new(void)
{
    struct board *board = g_new0(struct board, 1);
    board->pairs = g_hash_table_new_full(hash_pair, equal_pairs, g_free, NULL);
    return board;
}

void board_free(struct board *board)
{
    g_hash_table_unref(board->pairs);
    g_free(board);
}

static struct profile_pair *find_pair(struct board *board, uint32_t one, uint32_t other)
{
    struct profile_pair key = {.a = MIN(one, other), .b = MAX(one, other)};
    struct profile_pair *pair = g_hash_table_lookup(board->pairs, &key);
    if (!pair) {
        pair = g_memdup2(&key, sizeof(key));
        g_hash_table_add(board->pairs, pair);
    }
    return pair;
}

/* Within the line where the access starts. */
static uint64_t byte_mask(const struct sampled_access *access)
{
    uint64_t bytes = access->size >= LINE_BYTES ? UINT64_MAX : (UINT64_C(1) << access->size) - 1;
    return bytes << access->address % LINE_BYTES;
}

void board_add(struct board *board, const struct sampled_access *access)
{
    struct posting seen = {access->address / LINE_BYTES, byte_mask(access), access->time_ns,
                           access->tid};
    struct posting *posted = &board->postings[seen.line % BOARD_SLOTS];
    if (posted->tid && posted->tid != seen.tid && posted->line == seen.line &&
        seen.time_ns - posted->time_ns <= BOARD_FRESH_NS) {
        struct profile_pair *pair = find_pair(board, posted->tid, seen.tid);
        if (posted->bytes & seen.bytes)
            pair->true_samples++;
        else
            pair->false_samples++;
    }
    if (access->writes)
        *posted = seen;
}

void board_store(const struct board *board, GArray *pairs)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, board->pairs);
    for (void *pair; g_hash_table_iter_next(&each, &pair, NULL);)
        g_array_append_vals(pairs, pair, 1);
}
