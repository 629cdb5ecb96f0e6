#include "profile/database.h"

#include "base/error.h"

bool database_fail(sqlite3 *db, GError **error)
{
    return fail(error, "%s", sqlite3_errmsg(db));
}

char *database_column_list(const struct table *table)
{
    GString *list = g_string_new(table_is_list(table) ? "id," : "");
    if (table->parent_key)
        g_string_append_printf(list, "%s,", table->parent_key);
    /* Brackets, since SQLite takes a double-quoted name that it does not know for a string. */
    for (const struct column *column = table->columns; column->name; column++)
        g_string_append_printf(list, "[%s],", column->name);
    g_string_truncate(list, list->len - 1);
    return g_string_free(list, false);
}
