/*
 * Finds the DWARF entries for an address without a scan: which unit, function and inlined calls
 * hold it. A unit is indexed when it is first needed. For this folder only.
 */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>
#include <stdbool.h>

struct scopes;

/* A function, inlined call, namespace, module or class. */
struct scope {
    Dwarf_Die die;
    struct scope *parent; /* NULL at the top of a unit */
};

/* `dwarf` outlives it. It owns every scope that it returns. */
struct scopes *scopes_new(Dwarf *dwarf);
void scopes_free(struct scopes *scopes);

bool scopes_unit_at(struct scopes *scopes, uint64_t address, Dwarf_Die *unit);
/* The innermost function or inlined call at `address`, or NULL. */
struct scope *scopes_innermost(struct scopes *scopes, Dwarf_Die *unit, uint64_t address);
/* The scope around a function's entry, which may be of any unit, or NULL. */
struct scope *scopes_around(struct scopes *scopes, Dwarf_Die *function);
