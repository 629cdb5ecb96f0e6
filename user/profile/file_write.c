/*
 * For a trace, which may run as root, SQLite builds the file in memory and never sees its path. So
 * nobody can swap the new file for a link between its creation and its use.
 */
#include "profile/file.h"

#include "base/error.h"
#include "base/symlinks.h"
#include "profile/database.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Just under the largest block that SQLite allocates. */
#define MAX_FILE_BYTES 0x7fff0000

/* A new file beside the target, removed unless it was put in place. */
typedef struct draft {
    char *path;
    int fd;
} Draft;

static void draft_clear(struct draft *draft)
{
    if (draft->fd >= 0) {
        close(draft->fd);
        if (draft->path)
            unlink(draft->path);
    }
    g_free(draft->path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)

static bool is_null_device(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3);
}

static const char *describe_type(mode_t mode)
{
    if (S_ISDIR(mode))
        return "a directory";
    return S_ISLNK(mode) ? "a symbolic link" : "a device, pipe or socket";
}

/* In a sticky directory such as /tmp, only owners may rename over a file. */
static bool may_replace(const char *directory, const struct stat *file)
{
    struct stat status;
    uid_t user = geteuid();
    return user == 0 || user == file->st_uid || stat(directory, &status) != 0 ||
           !(status.st_mode & S_ISVTX) || user == status.st_uid;
}

static bool draft_open(struct draft *draft, const char *path, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(path);
    struct stat status;
    if (!symlinks_check(path, error))
        return false;
    if (lstat(path, &status) != 0) {
        if (errno != ENOENT || !*path)
            return fail_errno(error, errno, "cannot write %s", path);
    } else if (!S_ISREG(status.st_mode)) {
        return fail(error, "cannot write %s: it is %s, not a regular file", path,
                    describe_type(status.st_mode));
    } else if (!may_replace(directory, &status)) {
        return fail(error, "cannot write %s: it belongs to another user", path);
    }
    draft->path = g_build_filename(directory, ".memtrace-XXXXXX", NULL);
    draft->fd = g_mkstemp_full(draft->path, O_WRONLY | O_CLOEXEC, 0600);
    return draft->fd >= 0 || fail_errno(error, errno, "cannot write %s", path);
}

bool profile_check_writable(const char *path, GError **error)
{
    g_auto(Draft) draft = {.fd = -1};
    return is_null_device(path) || draft_open(&draft, path, error);
}

static bool build_in_memory(sqlite3 **db, const struct profile *profile, GError **error)
{
    /* Unlike plain ":memory:", a deserialized database is one block, to be written with no copy. */
    unsigned flags = SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE;
    if (!database_open_memory(db, error))
        return false;
    if (sqlite3_deserialize(*db, "main", NULL, 0, 0, flags) != SQLITE_OK)
        return database_fail(*db, error);
    sqlite3_int64 limit = MAX_FILE_BYTES;
    sqlite3_file_control(*db, "main", SQLITE_FCNTL_SIZE_LIMIT, &limit);
    g_autoptr(DatabaseStore) store = database_store_begin(*db, error);
    return store && database_store_add(store, profile, error) &&
           database_store_commit(store, error);
}

static bool write_image(int fd, sqlite3 *db)
{
    sqlite3_int64 size = 0;
    const unsigned char *bytes = sqlite3_serialize(db, "main", &size, SQLITE_SERIALIZE_NOCOPY);
    for (sqlite3_int64 done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes + done, size - done));
        if (written < 0)
            return false;
        done += written;
    }
    return true;
}

/* Where owners cannot be set (FAT, NFS that squashes root), the profile is still worth having. */
static bool give_away(int fd, struct file_owner owner)
{
    return fchown(fd, owner.uid, owner.gid) == 0 || errno == EPERM || errno == EINVAL;
}

static bool draft_publish(struct draft *draft, const char *path, GError **error)
{
    if (fsync(draft->fd) != 0 || rename(draft->path, path) != 0)
        return fail_errno(error, errno, "cannot write %s", path);
    g_clear_pointer(&draft->path, g_free);
    return true;
}

bool profile_write(const struct profile *profile, const char *path, struct file_owner owner,
                   GError **error)
{
    if (is_null_device(path))
        return true;
    g_autoptr(sqlite3) db = NULL;
    if (!build_in_memory(&db, profile, error)) {
        g_prefix_error(error, "cannot write %s: ", path);
        return false;
    }
    g_auto(Draft) draft = {.fd = -1};
    if (!draft_open(&draft, path, error))
        return false;
    if (!write_image(draft.fd, db) || !give_away(draft.fd, owner))
        return fail_errno(error, errno, "cannot write %s", path);
    return draft_publish(&draft, path, error);
}

struct profile_writer {
    char *path;
    struct draft draft;
    sqlite3 *db;
    struct database_store *store;
};

static bool blame_file(const struct profile_writer *writer, GError **error)
{
    g_prefix_error(error, "cannot write %s: ", writer->path);
    return false;
}

struct profile_writer *profile_writer_open(const char *path, GError **error)
{
    g_autoptr(ProfileWriter) writer = g_new(struct profile_writer, 1);
    *writer = (struct profile_writer){.path = g_strdup(path), .draft.fd = -1};
    if (!draft_open(&writer->draft, path, error))
        return NULL;
    if (database_open(&writer->db, writer->draft.path, "nolock=1", error))
        writer->store = database_store_begin(writer->db, error);
    return writer->store || blame_file(writer, error) ? g_steal_pointer(&writer) : NULL;
}

bool profile_writer_drain(struct profile_writer *writer, struct profile *profile, GError **error)
{
    if (!database_store_add(writer->store, profile, error))
        return blame_file(writer, error);
    database_store_release(writer->store, profile);
    return true;
}

static bool add_notes(sqlite3 *db, const GPtrArray *notes, GError **error)
{
    for (size_t i = 0; i < notes->len; i++) {
        char *sql = sqlite3_mprintf(
            "INSERT INTO run_note (run_id, text) SELECT id, %Q FROM run LIMIT 1", notes->pdata[i]);
        int status = sqlite3_exec(db, sql, NULL, NULL, NULL);
        sqlite3_free(sql);
        if (status != SQLITE_OK)
            return database_fail(db, error);
    }
    return true;
}

bool profile_writer_finish(struct profile_writer *writer, const GPtrArray *notes, GError **error)
{
    if (!add_notes(writer->db, notes, error) || !database_store_commit(writer->store, error))
        return blame_file(writer, error);
    return draft_publish(&writer->draft, writer->path, error);
}

void profile_writer_free(struct profile_writer *writer)
{
    g_clear_pointer(&writer->store, database_store_free);
    sqlite3_close(writer->db);
    draft_clear(&writer->draft);
    g_free(writer->path);
    g_free(writer);
}
