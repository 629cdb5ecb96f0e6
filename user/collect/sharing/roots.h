/* Finds the typed thing that an access went to: the start of the name of what it touched. */
#pragma once

#include "binary/variables.h"
#include "collect/sharing/findings.h"

struct root {
    const char *name;
    uint64_t start;
    bool is_typed;
    bool is_pointed_to; /* `name` is a pointer to it */
    bool is_whole;      /* `type` is that of the whole variable or block */
    struct data_type type;
};

/* `accesses` are all the struct found_access of its line, which starts at `line`. */
struct root root_of(struct variables *variables, const struct found_access *access,
                    const GArray *accesses, uint64_t line);
