/* What DWARF entries say about the source: names, files and lines. For this folder only. */
#pragma once

#include "binary/scopes.h"

struct source_line {
    char *file; /* the caller frees it; NULL if unknown */
    int line;
};

struct source_line source_line_at(Dwarf_Die *unit, uint64_t address);
struct source_line source_line_of_call(Dwarf_Die *inlined_call);

/* These take a function or an inlined call. */
bool source_is_fortran(Dwarf_Die *function);
/* NULL where the compiler recorded none, as for C and for C++ with internal linkage. */
const char *source_linkage_name(Dwarf_Die *function);
/* With its namespaces, classes or module in front. The caller frees it. NULL if it has no name. */
char *source_qualified_name(struct scopes *scopes, Dwarf_Die *function);
