/* The files that are installed with memtrace. */
#pragma once

#include <glib.h>

/* Beside the program, as in a build folder, or in ../libexec/memtrace. For g_free(). */
char *installation_find(const char *name, GError **error);
