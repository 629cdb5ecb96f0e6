/* Moves a profile into and out of an open SQLite database, as profile/table.h describes it. */
#pragma once

#include "profile/table.h"

#include <sqlite3.h>

/* "MEMT" */
#define PROFILE_APPLICATION_ID 0x4d454d54

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

/* Creates the tables in an empty database, and fills them. */
bool database_store(sqlite3 *db, const struct profile *profile, GError **error);

/* Adds the rows to `profile`, which a failure leaves as it was. Trusts nothing in `db`. */
bool database_load(sqlite3 *db, struct profile *profile, GError **error);

/* Reports the database's last error, and returns false. */
bool database_fail(sqlite3 *db, GError **error);

/*
 * The table's SQL columns for a statement, for g_free(): the row's id if it has one, the parent's
 * key if it has one, then those described.
 */
char *database_column_list(const struct table *table);
