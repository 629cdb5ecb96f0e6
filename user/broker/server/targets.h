/* The processes that the broker traces, each held by its pidfd, and their groups of probes. */
#pragma once

#include "broker/server/closer.h"
#include "broker/server/programs.h"

struct targets;

struct targets *targets_new(struct programs *programs, enum attach_method method,
                            struct closer *closer);
/* Hands every link to the closer. */
void targets_free(struct targets *targets);

/* Carries out any request but the start. `fds` came with it, and stay the caller's. */
bool targets_serve(struct targets *targets, const struct request *request,
                   const struct wire_fds *fds, struct reply *reply);
