#include "process/cgroups.h"

#include "process/procfs.h"

struct hierarchy {
    const char *mount;
    const char *limit_file;
    const char *usage_file;
    const char *cache_key; /* in memory.stat: what the kernel drops before it kills anything */
};

static const struct hierarchy version_1 = {"/sys/fs/cgroup/memory", "memory.limit_in_bytes",
                                           "memory.usage_in_bytes", "total_inactive_file "};
static const struct hierarchy version_2 = {"/sys/fs/cgroup", "memory.max", "memory.current",
                                           "inactive_file "};

/* Version 1 writes "no limit" as nearly 2^63. */
#define UNLIMITED (INT64_C(1) << 62)

static const double warning_levels[] = {0.80, 0.95};
#define CALM_LEVEL 0.70

struct watch {
    struct memory_limit limit;
    const struct hierarchy *hierarchy;
    unsigned levels_passed;
};

struct cgroups {
    GHashTable *watches; /* by cgroup */
};

static void free_watch(void *data)
{
    struct watch *watch = data;
    g_free(watch->limit.cgroup);
    g_free(watch);
}

struct cgroups *cgroups_new(void)
{
    struct cgroups *cgroups = g_new(struct cgroups, 1);
    cgroups->watches = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_watch);
    return cgroups;
}

void cgroups_free(struct cgroups *cgroups)
{
    g_hash_table_unref(cgroups->watches);
    g_free(cgroups);
}

/* Not positive if the file or the key is missing, or the value is "max". */
static int64_t read_number(const struct hierarchy *hierarchy, const char *cgroup, const char *file,
                           const char *key)
{
    g_autofree char *path = g_build_filename(hierarchy->mount, cgroup, file, NULL);
    g_autofree char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return procfs_number(text, key);
}

static char *memory_cgroup(pid_t id, const struct hierarchy **hierarchy)
{
    g_autofree char *text = procfs_read(id, "cgroup");
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", 0);
    /* The line of version 2 comes last, and counts only if no other has the controller. */
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
        if (g_strv_length(fields) != 3)
            continue;
        g_auto(GStrv) controllers = g_strsplit(fields[1], ",", 0);
        if (!*controllers || g_strv_contains((const char *const *)controllers, "memory")) {
            *hierarchy = *controllers ? &version_1 : &version_2;
            return g_strdup(fields[2]);
        }
    }
    return NULL;
}

const struct memory_limit *cgroups_limit_of(struct cgroups *cgroups, pid_t id)
{
    const struct hierarchy *hierarchy = NULL;
    g_autofree char *path = memory_cgroup(id, &hierarchy);
    g_autofree char *tightest = NULL;
    int64_t bytes = UNLIMITED;
    for (char *end = path ? path + strlen(path) : NULL; end; end = strrchr(path, '/')) {
        *end = '\0';
        int64_t limit = read_number(hierarchy, path, hierarchy->limit_file, "");
        if (limit > 0 && limit < bytes) {
            bytes = limit;
            g_free(tightest);
            tightest = g_strdup(*path ? path : "/");
        }
    }
    if (!tightest)
        return NULL;
    struct watch *watch = g_hash_table_lookup(cgroups->watches, tightest);
    if (!watch) {
        watch = g_new0(struct watch, 1);
        watch->limit.cgroup = g_steal_pointer(&tightest);
        watch->hierarchy = hierarchy;
        g_hash_table_insert(cgroups->watches, watch->limit.cgroup, watch);
    }
    watch->limit.bytes = bytes;
    return &watch->limit;
}

int64_t cgroups_used_bytes(const struct memory_limit *limit)
{
    const struct hierarchy *hierarchy = ((const struct watch *)limit)->hierarchy;
    int64_t used = read_number(hierarchy, limit->cgroup, hierarchy->usage_file, "");
    int64_t cache = read_number(hierarchy, limit->cgroup, "memory.stat", hierarchy->cache_key);
    return used < 0 ? used : MAX(used - MAX(cache, 0), 0);
}

static double share_in_use(const struct watch *watch)
{
    const struct hierarchy *hierarchy = watch->hierarchy;
    double limit = (double)watch->limit.bytes;
    int64_t used = read_number(hierarchy, watch->limit.cgroup, hierarchy->usage_file, "");
    if ((double)used > CALM_LEVEL * limit)
        used -= read_number(hierarchy, watch->limit.cgroup, "memory.stat", hierarchy->cache_key);
    return (double)used / limit;
}

bool cgroups_near_limit(struct cgroups *cgroups)
{
    bool near = false;
    GHashTableIter each;
    g_hash_table_iter_init(&each, cgroups->watches);
    for (struct watch *watch; g_hash_table_iter_next(&each, NULL, (void **)&watch);) {
        double share = share_in_use(watch);
        if (share < CALM_LEVEL)
            watch->levels_passed = 0;
        for (; watch->levels_passed < G_N_ELEMENTS(warning_levels) &&
               share >= warning_levels[watch->levels_passed];
             watch->levels_passed++)
            near = true;
    }
    return near;
}
