#include "binary/range_index.h"

#include <glib.h>

struct entry {
    struct indexed_range range;
    uint64_t reach; /* the highest end so far: no search needs to go back beyond it */
};

struct range_index {
    GArray *entries;
    bool sorted;
};

struct range_index *range_index_new(void)
{
    struct range_index *index = g_new0(struct range_index, 1);
    index->entries = g_array_new(false, false, sizeof(struct entry));
    return index;
}

void range_index_free(struct range_index *index)
{
    g_array_unref(index->entries);
    g_free(index);
}

void range_index_add(struct range_index *index, uint64_t start, uint64_t end, size_t value)
{
    struct entry entry = {.range = {start, end, value}};
    g_array_append_val(index->entries, entry);
    index->sorted = false;
}

static struct entry *entry_at(const struct range_index *index, size_t position)
{
    return &g_array_index(index->entries, struct entry, position);
}

static int compare_starts(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return (a->range.start > b->range.start) - (a->range.start < b->range.start);
}

static void sort(struct range_index *index)
{
    g_array_sort(index->entries, compare_starts);
    uint64_t reach = 0;
    for (size_t i = 0; i < index->entries->len; i++) {
        reach = MAX(reach, entry_at(index, i)->range.end);
        entry_at(index, i)->reach = reach;
    }
    index->sorted = true;
}

/* How many ranges start at or before `address`. */
static size_t count_up_to(struct range_index *index, uint64_t address)
{
    if (!index->sorted)
        sort(index);
    size_t low = 0, high = index->entries->len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (entry_at(index, middle)->range.start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct indexed_range *range_index_next(struct range_index *index, uint64_t address,
                                             const struct indexed_range *previous)
{
    size_t position = previous ? (size_t)((const struct entry *)previous - entry_at(index, 0))
                               : count_up_to(index, address);
    while (position-- > 0 && entry_at(index, position)->reach > address)
        if (entry_at(index, position)->range.end > address)
            return &entry_at(index, position)->range;
    return NULL;
}

bool range_index_any_between(struct range_index *index, uint64_t first, uint64_t last)
{
    size_t count = count_up_to(index, last);
    return count && entry_at(index, count - 1)->range.start >= first;
}
