/* The run's MPI libraries and their routines: where the probes go, and what BPF is told of them. */
#pragma once

#include "collect/mpi/options.h"
#include "collect/mpi/routines.h"

struct catalog {
    struct mpi_options options; /* first: see mpi_option_list */
    struct mpi_setup *setup;
    int hints;              /* the map */
    bool is_slow_to_remove; /* each probe is, so each routine has groups of its own */
    GPtrArray *routines;    /* by number */
    GHashTable *libraries;  /* struct object to its struct abi, or NULL */
    GHashTable *bindings;   /* the objects with the Fortran routines */
    int64_t trace_bytes;    /* that all ranks' traces take */
};

/* These four are the collector's, so `run` is a struct catalog. */
void *catalog_new(void);
void catalog_free(void *run);
bool catalog_start(void *run, struct broker *broker, GError **error);
void catalog_plan(void *run, struct plan *plan);

/* The routine whose probes a group with this condition holds. */
const struct routine *catalog_conditional(const struct catalog *catalog, int condition);

/* Whether calls from this object are the library's own. */
bool catalog_is_library(const struct catalog *catalog, const struct process *process,
                        const struct object *object);

/* The routines that a process's own code names in any language; NULL if it may call any. */
GHashTable *catalog_imports(const struct catalog *catalog, const struct process *process);
bool catalog_is_imported(GHashTable *imports, const struct routine *routine);
