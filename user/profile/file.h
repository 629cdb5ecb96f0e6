/* The profile as one SQLite file. docs/profile-format.md describes its tables. */
#pragma once

#include "profile/pool.h"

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

/* The same in steps, for a file that is larger than what should be in memory at once. */
struct profile_writer *profile_writer_open(const char *path, GError **error);
/* Writes what `profile` has gained since the last call, and frees its processes. */
bool profile_writer_drain(struct profile_writer *writer, struct profile *profile, GError **error);
/* `notes` are sentences on what the file lacks, which its first run gets. */
bool profile_writer_finish(struct profile_writer *writer, const GPtrArray *notes, GError **error);
void profile_writer_free(struct profile_writer *writer);
typedef struct profile_writer ProfileWriter;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProfileWriter, profile_writer_free)

/* Adds the file's contents to `profile`, which a failure leaves as it was. */
bool profile_read(struct profile *profile, const char *path, GError **error);

/* How one of many files is read. */
struct profile_reading {
    struct profile *profile;
    struct pool *pool; /* of the files read so far; may be NULL */
    /* Called, unless NULL, as soon as a process has been read. */
    void (*on_process)(struct profile_process *process, void *data);
    void *data;
};

bool profile_read_into(const struct profile_reading *reading, const char *path, GError **error);

/* The heap sites in a file, found without reading them; 0 if it is no profile. */
int64_t profile_count_sites(const char *path);

/* Whether it is a regular file that starts like a profile. */
bool profile_recognize(const char *path);
