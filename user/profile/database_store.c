#include "profile/database.h"

#include "base/error.h"

struct store {
    sqlite3 *db;
    GHashTable *ids; /* of the rows that references can point to */
    GString *list;   /* scratch */
};

/* A row that has been written, as its children need it. */
struct parent {
    const void *row;
    int64_t id;
};

static size_t id_of(const struct store *store, const void *row)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(store->ids, row));
}

/* Without printf, which would be most of the time for millions of frames. */
static void append_number(GString *text, size_t number)
{
    char digits[20];
    size_t start = sizeof digits;
    do {
        digits[--start] = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    g_string_append_len(text, digits + start, (gssize)(sizeof digits - start));
}

static int bind_references(struct store *store, sqlite3_stmt *insert, int at, const GPtrArray *rows)
{
    g_string_assign(store->list, "[");
    for (size_t i = 0; i < rows->len; i++) {
        size_t id = id_of(store, rows->pdata[i]);
        if (!id)
            return SQLITE_MISMATCH;
        if (i)
            g_string_append_c(store->list, ',');
        append_number(store->list, id);
    }
    g_string_append_c(store->list, ']');
    return sqlite3_bind_text(insert, at, store->list->str, (int)store->list->len, SQLITE_TRANSIENT);
}

static int bind_column(struct store *store, sqlite3_stmt *insert, int at,
                       const struct column *column, const void *row)
{
    const void *field = column_field(column, row);
    switch (column->type) {
    case COLUMN_NUMBER:
    case COLUMN_ADDRESS:
        if (column->optional && *(const int64_t *)field == PROFILE_UNKNOWN)
            return sqlite3_bind_null(insert, at);
        return sqlite3_bind_int64(insert, at, *(const int64_t *)field);
    case COLUMN_FLAG:
        return sqlite3_bind_int(insert, at, *(const bool *)field);
    case COLUMN_TEXT:
        return sqlite3_bind_text(insert, at, *(const char *const *)field, -1, NULL);
    case COLUMN_CHOICE:
        return sqlite3_bind_text(insert, at, column->choices[*(const unsigned *)field], -1, NULL);
    case COLUMN_REFERENCE: {
        const void *target = *(const void *const *)field;
        if (!target)
            return sqlite3_bind_null(insert, at);
        size_t id = id_of(store, target);
        return id ? sqlite3_bind_int64(insert, at, (int64_t)id) : SQLITE_MISMATCH;
    }
    case COLUMN_REFERENCES:
        return bind_references(store, insert, at, *(GPtrArray *const *)field);
    }
    g_assert_not_reached();
}

static bool insert_row(struct store *store, sqlite3_stmt *insert, const struct table *table,
                       struct parent self, int64_t parent_id, GError **error)
{
    int at = 1;
    if (table_is_list(table))
        sqlite3_bind_int64(insert, at++, self.id);
    if (table->parent_key)
        sqlite3_bind_int64(insert, at++, parent_id);
    for (const struct column *column = table->columns; column->name; column++) {
        int status = bind_column(store, insert, at++, column, self.row);
        if (status != SQLITE_OK)
            return fail(error, "%s.%s: %s", table->name, column->name,
                        status == SQLITE_MISMATCH ? "it points outside the profile"
                                                  : sqlite3_errstr(status));
    }
    if (sqlite3_step(insert) != SQLITE_DONE)
        return database_fail(store->db, error);
    sqlite3_reset(insert);
    if (table->shape == SHAPE_POINTERS)
        g_hash_table_insert(store->ids, (void *)self.row, GSIZE_TO_POINTER(self.id));
    return true;
}

static sqlite3_stmt *prepare_insert(sqlite3 *db, const struct table *table)
{
    g_autofree char *columns = database_column_list(table);
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "INSERT INTO [%s] (%s) VALUES (?", table->name, columns);
    for (const char *next = columns; *next; next++)
        if (*next == ',')
            g_string_append(sql, ",?");
    g_string_append_c(sql, ')');
    sqlite3_stmt *insert = NULL;
    sqlite3_prepare_v2(db, sql->str, -1, &insert, NULL);
    return insert;
}

/* Writes the rows of all `parents`, and lists them in `written` if they have children. */
static bool insert_rows(struct store *store, const struct table *table, const GArray *parents,
                        GArray *written, GError **error)
{
    g_autoptr(sqlite3_stmt) insert = prepare_insert(store->db, table);
    if (!insert)
        return database_fail(store->db, error);
    int64_t count = 0;
    for (size_t p = 0; p < parents->len; p++) {
        struct parent parent = g_array_index(parents, struct parent, p);
        for (size_t i = 0; i < table_count(table, parent.row); i++) {
            struct parent self = {table_row(table, parent.row, i),
                                  table_is_list(table) ? ++count : parent.id};
            if (!insert_row(store, insert, table, self, parent.id, error))
                return false;
            if (table->children)
                g_array_append_val(written, self);
        }
    }
    return true;
}

static bool execute(sqlite3 *db, const char *sql, GError **error)
{
    return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK || database_fail(db, error);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree of tables */
static bool store_children(struct store *store, const struct table *table, const GArray *rows,
                           GError **error)
{
    for (const struct table *const *next = table->children; next && *next; next++) {
        const struct table *child = *next;
        g_autoptr(GArray) written = g_array_new(false, false, sizeof(struct parent));
        if (child->schema && !execute(store->db, child->schema, error))
            return false;
        if (!insert_rows(store, child, rows, written, error) ||
            !store_children(store, child, written, error))
            return false;
    }
    return true;
}

bool database_store(sqlite3 *db, const struct profile *profile, GError **error)
{
    g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) list = g_string_new(NULL);
    struct store store = {db, ids, list};
    g_autoptr(GArray) root = g_array_new(false, false, sizeof(struct parent));
    g_array_append_vals(root, &(struct parent){.row = profile}, 1);
    g_autofree char *begin = g_strdup_printf(
        "PRAGMA journal_mode = OFF; BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d",
        PROFILE_APPLICATION_ID, PROFILE_FORMAT_VERSION);
    return execute(db, begin, error) && execute(db, profile_table.schema, error) &&
           store_children(&store, &profile_table, root, error) && execute(db, "COMMIT", error);
}
