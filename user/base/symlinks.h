/* Keeps outputs from going through a symbolic link that someone else has put in their way. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/*
 * Fails if `path`, which need not exist, leads through another user's link that is its last part or
 * stands where everybody may write. For root, any other user's link is enough.
 */
bool symlinks_check(const char *path, GError **error);
