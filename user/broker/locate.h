/* Which broker this user can trace with, and what to do where it has no privilege. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/*
 * $MEMTRACE_BROKER if that is set. Else memtrace's own, unless only the one that an administrator
 * has installed for the site would have any privilege. For g_free().
 */
char *broker_locate(GError **error);

/* Sentences for a broker that this user may not run, or that lacks a capability. For g_free(). */
char *broker_advise_on_privilege(const char *path);
