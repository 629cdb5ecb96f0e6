/* The profile as one SQLite file. docs/profile-format.md describes its tables. */
#pragma once

#include "profile/profile.h"

#include <sys/types.h>

/* Who is to own the file; -1 leaves it to the writer. */
struct file_owner {
    uid_t uid;
    gid_t gid;
};

/* Finds out, before there is anything to lose, whether profile_write() could write `path`. */
bool profile_check_writable(const char *path, GError **error);

/*
 * Writes a new file, private to its owner, without journal or locks, and renames it to `path`.
 * On failure the file that was there is untouched, and nothing is left behind. Only a regular
 * file is ever replaced: /dev/null discards the profile, and anything else is an error.
 */
bool profile_write(const struct profile *profile, const char *path, struct file_owner owner,
                   GError **error);

/* Adds the file's contents to `profile`, which a failure leaves as it was. */
bool profile_read(struct profile *profile, const char *path, GError **error);
