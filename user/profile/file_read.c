/* SQLite gets the file's bytes and not its path: any name works, and nothing is locked. */
#include "profile/file.h"

#include "base/error.h"
#include "profile/database.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The start of every SQLite file. Numbers are big-endian. */
struct header {
    char magic[16];
    uint16_t page_size; /* 1 stands for 65536 */
    uint8_t write_version;
    uint8_t read_version;
    uint8_t unused_1[8];
    uint32_t page_count;
    uint8_t unused_2[28];
    uint32_t user_version;
    uint8_t unused_3[4];
    uint32_t application_id;
    uint8_t unused_4[28];
};
G_STATIC_ASSERT(sizeof(struct header) == 100);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

static bool check_header(const struct header *header, size_t length, GError **error)
{
    if (length == 0)
        return fail(error, "the file is empty");
    if (memcmp(header->magic, "SQLite format 3", MIN(length, sizeof header->magic)) != 0)
        return fail(error, "it is not a memtrace profile");
    if (length < sizeof *header)
        return fail(error, "the file is truncated: it ends within its header");
    if (GUINT32_FROM_BE(header->application_id) != PROFILE_APPLICATION_ID)
        return fail(error, "it is an SQLite database, but not a memtrace profile");
    uint32_t version = GUINT32_FROM_BE(header->user_version);
    if (version > PROFILE_FORMAT_VERSION)
        return fail(error,
                    "its format version %u is newer than this memtrace's %d; use a newer memtrace",
                    version, PROFILE_FORMAT_VERSION);
    return version > 0 || fail(error, "the file is damaged: it has no format version");
}

static uint64_t stated_size(const struct header *header)
{
    uint64_t page_size = GUINT16_FROM_BE(header->page_size);
    return (page_size == 1 ? 65536 : page_size) * GUINT32_FROM_BE(header->page_count);
}

static bool read_image(FILE *file, GByteArray *image, GError **error)
{
    struct header header = {0};
    size_t length = fread(&header, 1, sizeof header, file);
    if (!ferror(file) && !check_header(&header, length, error))
        return false;
    uint64_t size = stated_size(&header);
    if (size > G_MAXINT32)
        return fail(error, "the file is damaged: it claims to have %" PRIu64 " bytes", size);
    /* An SQLite browser may have left it in WAL mode, which does not work in memory. */
    header.write_version = header.read_version = 1;
    g_byte_array_append(image, (const uint8_t *)&header, length);
    uint8_t block[16384];
    while (image->len < size && (length = fread(block, 1, sizeof block, file)) > 0)
        g_byte_array_append(image, block, length);
    if (ferror(file))
        return fail(error, "%s", g_strerror(errno));
    if (image->len < size)
        return fail(error, "the file is truncated: it has %u of %" PRIu64 " bytes", image->len,
                    size);
    return true;
}

static bool load_image(struct profile *profile, GByteArray *image, GError **error)
{
    g_autoptr(sqlite3) db = NULL;
    if (sqlite3_open(":memory:", &db) != SQLITE_OK ||
        sqlite3_deserialize(db, "main", image->data, image->len, image->len,
                            SQLITE_DESERIALIZE_READONLY) != SQLITE_OK)
        return database_fail(db, error);
    if (database_load(db, profile, error))
        return true;
    g_prefix_error(error, "the file is damaged: ");
    return false;
}

bool profile_read(struct profile *profile, const char *path, GError **error)
{
    g_autoptr(FILE) file = fopen(path, "rbe");
    if (!file)
        return fail_errno(error, errno, "cannot read %s", path);
    g_autoptr(GByteArray) image = g_byte_array_new();
    if (read_image(file, image, error) && load_image(profile, image, error))
        return true;
    g_prefix_error(error, "cannot read %s: ", path);
    return false;
}
