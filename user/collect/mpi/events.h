/* A rank's trace. Calls that it does not keep still pass through, so that messages are numbered. */
#pragma once

#include "collect/mpi/call.h"
#include "collect/mpi/sites.h"

struct events;

/* The size limit is the catalog's, and is shared with the other ranks. */
struct events *events_new(struct catalog *catalog);
void events_free(struct events *events);
/* Drops all that it has kept. */
void events_reset(struct events *events);

void events_add(struct events *events, struct call *call);

/* `sites` is from call_tally_store(). */
void events_store(const struct events *events, GHashTable *sites, struct profile *profile,
                  struct profile_trace *trace);
