/* What a call moves, and between whom: from its arguments to its event and its parts. */
#pragma once

#include "collect/mpi/call.h"

void traffic_at_entry(struct arguments *arguments, bool tracing);
/* A status tells what a receive really got. */
void traffic_at_return(struct arguments *arguments, bool tracing);

/* Gives a receive or a probe the peer, tag and size that its status shows. */
void traffic_apply_status(struct handles *handles, struct profile_part *part, struct status status);
