#include "base/symlinks.h"

#include "base/error.h"

#include <sys/stat.h>
#include <unistd.h>

/* As many as the kernel follows. */
#define MAX_LINKS 40

static bool is_trusted(uid_t owner)
{
    /* In a user namespace, root's files show another owner. */
    struct stat top;
    const char *invoker = geteuid() == 0 ? g_getenv("SUDO_UID") : NULL;
    return owner == geteuid() || owner == 0 || (stat("/", &top) == 0 && owner == top.st_uid) ||
           (invoker && owner == g_ascii_strtoull(invoker, NULL, 10));
}

/* A colleague's link to a folder, in a folder of the project's, is not planted. */
static bool is_planted(const struct stat *link, const char *folder, bool last)
{
    struct stat around;
    return !is_trusted(link->st_uid) &&
           (last || geteuid() == 0 || stat(folder, &around) != 0 || around.st_mode & S_IWOTH);
}

bool symlinks_check(const char *path, GError **error)
{
    g_autoptr(GString) walked = g_string_new(NULL);
    g_autoptr(GString) rest = g_string_new(path);
    for (int links = 0; rest->len && links <= MAX_LINKS;) {
        size_t slashes = strspn(rest->str, "/");
        g_string_append_len(walked, rest->str, (gssize)slashes);
        g_autofree char *folder = g_strdup(walked->len ? walked->str : ".");
        size_t before = walked->len, name = strcspn(rest->str + slashes, "/");
        g_string_append_len(walked, rest->str + slashes, (gssize)name);
        g_string_erase(rest, 0, (gssize)(slashes + name));

        struct stat status;
        if (lstat(walked->str, &status) != 0 || !S_ISLNK(status.st_mode))
            continue;
        if (is_planted(&status, folder, !rest->len))
            return fail(error,
                        "cannot write %s: %s is a symbolic link that belongs to another user. If "
                        "you trust it, name where it leads",
                        path, walked->str);
        g_autofree char *target = g_file_read_link(walked->str, NULL);
        if (!target)
            continue;
        g_string_truncate(walked, *target == '/' ? 0 : before);
        g_string_prepend(rest, target);
        links++;
    }
    return true;
}
