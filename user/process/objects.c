#include "process/objects.h"

#include "base/descriptors.h"
#include "base/error.h"
#include "process/procfs.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define VDSO "[vdso]"
#define DELETED " (deleted)"

struct objects {
    const char *const *debug_dirs;
    GHashTable *by_file; /* file identity to struct object, or to NULL for what is none */
    GHashTable *faults;  /* why an ELF file is no object, by the same keys */
};

static void close_object(void *object)
{
    if (object)
        object_close(object);
}

struct objects *objects_new(const char *const *debug_dirs)
{
    struct objects *objects = g_new(struct objects, 1);
    objects->debug_dirs = debug_dirs;
    objects->by_file = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, close_object);
    objects->faults = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return objects;
}

void objects_free(struct objects *objects)
{
    g_hash_table_unref(objects->by_file);
    g_hash_table_unref(objects->faults);
    g_free(objects);
}

/* Every 64-bit process has the same vDSO, so memtrace's own will do. */
static struct object *get_vdso(struct objects *objects, size_t size)
{
    void *object = NULL;
    if (g_hash_table_lookup_extended(objects->by_file, VDSO, NULL, &object))
        return object;
    int fd = memfd_create("vdso", MFD_CLOEXEC);
    if (fd < 0)
        return NULL;
    if (write(fd, (void *)getauxval(AT_SYSINFO_EHDR), size) > 0)
        object = object_open(fd, VDSO, NULL);
    else
        close(fd);
    g_hash_table_insert(objects->by_file, g_strdup(VDSO), object);
    return object;
}

/* map_files also reaches a deleted file, but only a privileged reader may follow it. */
static char *find_file(pid_t id, const struct region *region, struct stat *status)
{
    g_autofree char *mapped =
        g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, id, region->start, region->end);
    if (stat(mapped, status) == 0)
        return g_steal_pointer(&mapped);
    /* Anybody may follow `exe`, which serves for a program that has been rebuilt since. */
    g_autofree char *program = procfs_link(id, "exe");
    g_autofree char *named = g_strcmp0(program, region->path) == 0
                                 ? g_strdup_printf("/proc/%d/exe", id)
                                 : g_strdup_printf("/proc/%d/root%s", id, region->path);
    return stat(named, status) == 0 ? g_steal_pointer(&named) : NULL;
}

/* Other files with code, such as a JIT compiler's, have nothing to probe and are no fault. */
static bool starts_like_elf(int fd)
{
    char magic[SELFMAG];
    return pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static struct object *tell_fault(const struct objects *objects, const char *identity,
                                 GError **error)
{
    const char *fault = g_hash_table_lookup(objects->faults, identity);
    if (fault)
        fail(error, "%s", fault);
    return NULL;
}

struct object *objects_get(struct objects *objects, pid_t id, const struct region *region,
                           GError **error)
{
    if (strcmp(region->path, VDSO) == 0)
        return get_vdso(objects, region->end - region->start);
    if (!region->inode)
        return NULL;
    struct stat status;
    g_autofree char *file = find_file(id, region, &status);
    if (!file) {
        fail_errno(error, errno, "cannot open %s", region->path);
        return NULL;
    }
    if (!S_ISREG(status.st_mode))
        return NULL;

    /* An open file keeps its inode number, but may have been overwritten since. */
    g_autofree char *identity =
        g_strdup_printf("%ju %ju %jd.%ld", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino,
                        (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    void *object = NULL;
    if (g_hash_table_lookup_extended(objects->by_file, identity, NULL, &object))
        return object ?: tell_fault(objects, identity, error);
    int fd = descriptor_keep(open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (fd < 0) {
        fail_errno(error, errno, "cannot open %s", region->path);
        return NULL;
    }
    g_autofree char *name = g_strdup(region->path);
    if (g_str_has_suffix(name, DELETED))
        name[strlen(name) - strlen(DELETED)] = '\0';
    bool is_elf = starts_like_elf(fd);
    g_autoptr(GError) fault = NULL;
    object = object_open(fd, name, &fault);
    if (object)
        object_set_debug_dirs(object, (char *const *)objects->debug_dirs);
    else if (is_elf)
        g_hash_table_insert(objects->faults, g_strdup(identity), g_strdup(fault->message));
    g_hash_table_insert(objects->by_file, g_strdup(identity), object);
    return object ?: tell_fault(objects, identity, error);
}
