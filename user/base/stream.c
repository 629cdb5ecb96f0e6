#include "base/stream.h"

#include "base/error.h"
#include "base/symlinks.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static FILE *open_draft(struct stream *stream, mode_t mode)
{
    g_autofree char *directory = g_path_get_dirname(stream->path);
    g_autofree char *draft = g_build_filename(directory, ".memtrace-XXXXXX", NULL);
    int fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, (int)mode);
    if (fd < 0)
        return NULL;
    stream->draft = g_steal_pointer(&draft);
    return fdopen(fd, "w");
}

/* A device, a pipe or a trusted link. Another user's pipe may have become a link by now. */
static FILE *open_in_place(const char *path, const struct stat *seen)
{
    int fd = open(
        path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | (S_ISLNK(seen->st_mode) ? 0 : O_NOFOLLOW),
        0666);
    return fd >= 0 ? fdopen(fd, "w") : NULL;
}

bool stream_open(struct stream *stream, const char *path, GError **error)
{
    stream->path = g_strdup(path);
    struct stat old;
    bool exists = path && lstat(path, &old) == 0;
    if (path && !symlinks_check(path, error))
        return false;
    if (!path)
        stream->file = stdout;
    else if (!exists)
        stream->file = open_draft(stream, 0666);
    else if (S_ISREG(old.st_mode))
        stream->file = access(path, W_OK) == 0 ? open_draft(stream, old.st_mode & 0777) : NULL;
    else
        stream->file = open_in_place(path, &old);
    return stream->file || fail_errno(error, errno, "cannot write %s", path);
}

bool stream_finish(struct stream *stream, GError **error)
{
    /* After a write that failed earlier, closing can succeed, and errno is still that write's. */
    bool failed = ferror(stream->file);
    failed |= fclose(g_steal_pointer(&stream->file)) != 0;
    if (failed || (stream->draft && rename(stream->draft, stream->path) != 0))
        return fail_errno(error, errno, "cannot write %s",
                          stream->path ? stream->path : "to standard output");
    g_clear_pointer(&stream->draft, g_free);
    return true;
}

void stream_clear(struct stream *stream)
{
    if (stream->file)
        fclose(stream->file);
    if (stream->draft)
        unlink(stream->draft);
    g_free(stream->draft);
    g_free(stream->path);
}
