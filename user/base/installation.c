#include "base/installation.h"

#include "base/error.h"

#include <unistd.h>

char *installation_find(const char *name, GError **error)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", error);
    if (!self)
        return NULL;
    g_autofree char *folder = g_path_get_dirname(self);
    static const char *const places[] = {".", "../libexec/memtrace"};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *relative = g_build_filename(places[i], name, NULL);
        g_autofree char *path = g_canonicalize_filename(relative, folder);
        if (access(path, F_OK) == 0)
            return g_steal_pointer(&path);
    }
    fail(error, "cannot find %s in %s or in ../libexec/memtrace: install it with `make install`",
         name, folder);
    return NULL;
}
