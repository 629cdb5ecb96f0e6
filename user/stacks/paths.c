#include "stacks/paths.h"

struct paths {
    GHashTable *frames;
    GHashTable *paths;
};

static unsigned hash_frame(const void *frame)
{
    return hash_words(frame, 2);
}

static gboolean equal_frames(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct frame)) == 0;
}

static size_t path_size(uint32_t depth)
{
    return sizeof(struct path) + depth * sizeof(void *);
}

static unsigned hash_path(const void *path)
{
    return hash_words(path, 1 + ((const struct path *)path)->depth);
}

static gboolean equal_paths(const void *a, const void *b)
{
    uint32_t depth = ((const struct path *)a)->depth;
    return depth == ((const struct path *)b)->depth && memcmp(a, b, path_size(depth)) == 0;
}

struct paths *paths_new(void)
{
    struct paths *paths = g_new(struct paths, 1);
    paths->frames = g_hash_table_new_full(hash_frame, equal_frames, g_free, NULL);
    paths->paths = g_hash_table_new_full(hash_path, equal_paths, g_free, NULL);
    return paths;
}

void paths_free(struct paths *paths)
{
    g_hash_table_unref(paths->paths);
    g_hash_table_unref(paths->frames);
    g_free(paths);
}

static const void *intern(GHashTable *table, const void *value, size_t size)
{
    void *kept = g_hash_table_lookup(table, value);
    if (!kept) {
        kept = g_memdup2(value, size);
        g_hash_table_add(table, kept);
    }
    return kept;
}

const struct frame *paths_frame(struct paths *paths, struct object *object, uint64_t address)
{
    struct frame frame = {object, address};
    return intern(paths->frames, &frame, sizeof(frame));
}

const struct path *paths_path(struct paths *paths, const struct frame *const *frames,
                              uint32_t depth, bool truncated)
{
    g_autofree struct path *path = g_malloc(path_size(depth));
    path->depth = depth;
    path->truncated = truncated;
    memcpy(path->frames, frames, depth * sizeof(void *));
    return intern(paths->paths, path, path_size(depth));
}
