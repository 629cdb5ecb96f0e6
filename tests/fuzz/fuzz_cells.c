/*
 * A sound SQLite file whose rows say anything. Damaged bytes seldom get past SQLite, so here the
 * input is a list of edits to the profile that MEMTRACE_FUZZ_PROFILE names.
 */
#include "reports.h"

#include <inttypes.h>
#include <sqlite3.h>
#include <string.h>

struct edit {
    uint16_t column;
    uint8_t row;
    uint8_t action;
    int32_t value;
};

struct named_column {
    char *table;
    char *name;
    char *all; /* the table's columns but its key, with commas */
};

static char *original;
static size_t original_size;
static GArray *columns;

static sqlite3 *open_copy(void)
{
    sqlite3 *db = NULL;
    sqlite3_open(":memory:", &db);
    void *copy = memcpy(sqlite3_malloc64(original_size), original, original_size);
    sqlite3_deserialize(db, "main", copy, (int64_t)original_size, (int64_t)original_size,
                        SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE);
    return db;
}

static int add_column(G_GNUC_UNUSED void *context, G_GNUC_UNUSED int count, char **values,
                      G_GNUC_UNUSED char **names)
{
    struct named_column column = {g_strdup(values[0]), g_strdup(values[1]), g_strdup(values[2])};
    g_array_append_val(columns, column);
    return 0;
}

static void load_original(void)
{
    const char *path = g_getenv("MEMTRACE_FUZZ_PROFILE");
    g_assert_true(path && g_file_get_contents(path, &original, &original_size, NULL));
    columns = g_array_new(false, false, sizeof(struct named_column));
    sqlite3 *db = open_copy();
    sqlite3_exec(db,
                 "SELECT t.name, c.name,"
                 " (SELECT group_concat(name) FROM pragma_table_info(t.name) WHERE NOT pk)"
                 " FROM sqlite_schema t, pragma_table_info(t.name) c"
                 " WHERE t.type = 'table' AND NOT c.pk",
                 add_column, NULL, NULL);
    sqlite3_close(db);

    g_autoptr(Profile) profile = profile_new();
    g_assert_true(columns->len > 0 && profile_read(profile, path, NULL));
}

static char *new_value(struct edit edit, const struct named_column *column)
{
    switch (edit.action % 8) {
    case 0:
        return g_strdup("NULL");
    case 1:
        return g_strdup_printf("%d", edit.value % 8);
    case 2:
        return g_strdup_printf("%d", edit.value);
    case 3:
        return g_strdup_printf("%d << 32", edit.value);
    case 4:
        return g_strdup_printf("%" PRId64,
                               (edit.value < 0 ? INT64_MIN : INT64_MAX) ^ edit.value % 2u);
    case 5:
        return g_strdup_printf("CAST(x'%08x' AS TEXT)", edit.value);
    case 6:
        return g_strdup("''");
    default:
        return g_strdup_printf("(SELECT %s FROM %s WHERE rowid = %d)", column->name, column->table,
                               1 + (uint8_t)edit.value);
    }
}

static char *statement_of(struct edit edit)
{
    const struct named_column *column =
        &g_array_index(columns, struct named_column, edit.column % columns->len);
    const char *table = column->table;
    g_autofree char *rows =
        edit.row >= 192
            ? g_strdup("true")
            : g_strdup_printf("rowid = 1 + %d %% (SELECT count(*) FROM %s)", edit.row, table);
    if (edit.action >= 240)
        return g_strdup_printf("DELETE FROM %s WHERE %s", table, rows);
    if (edit.action >= 224)
        return g_strdup_printf("INSERT INTO %s (%s) SELECT %s FROM %s WHERE %s LIMIT 8", table,
                               column->all, column->all, table, rows);
    g_autofree char *value = new_value(edit, column);
    return g_strdup_printf("UPDATE %s SET %s = %s WHERE %s", table, column->name, value, rows);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!original)
        load_original();
    sqlite3 *db = open_copy();
    struct edit edit;
    for (; size >= sizeof(edit); data += sizeof(edit), size -= sizeof(edit)) {
        memcpy(&edit, data, sizeof(edit));
        g_autofree char *statement = statement_of(edit);
        if (g_getenv("MEMTRACE_FUZZ_SHOW"))
            fprintf(stderr, "%s;\n", statement);
        /* An edit that the schema forbids is just left out. */
        sqlite3_exec(db, statement, NULL, NULL, NULL);
    }
    sqlite3_int64 edited_size = 0;
    void *edited = sqlite3_serialize(db, "main", &edited_size, SQLITE_SERIALIZE_NOCOPY);
    read_and_report(profile_read_into, edited, (size_t)edited_size, size ? *data : 0);
    sqlite3_close(db);
    return 0;
}
