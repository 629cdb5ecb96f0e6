/*
 * SQLite builds the file in memory and never sees its path. So it takes no lock, and nobody can
 * swap the new file for a link between its creation and its use.
 */
#include "profile/file.h"

#include "base/error.h"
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
    if (sqlite3_open(":memory:", db) != SQLITE_OK ||
        sqlite3_deserialize(*db, "main", NULL, 0, 0, flags) != SQLITE_OK)
        return database_fail(*db, error);
    sqlite3_int64 limit = MAX_FILE_BYTES;
    sqlite3_file_control(*db, "main", SQLITE_FCNTL_SIZE_LIMIT, &limit);
    return database_store(*db, profile, error);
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
    if (!write_image(draft.fd, db) || !give_away(draft.fd, owner) || fsync(draft.fd) != 0 ||
        rename(draft.path, path) != 0)
        return fail_errno(error, errno, "cannot write %s", path);
    g_clear_pointer(&draft.path, g_free);
    return true;
}
