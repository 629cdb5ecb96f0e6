/* How the broker's errors travel: in the reply. Both functions return false. */
#pragma once

#include "broker/wire.h"

__attribute__((format(printf, 3, 4))) bool refuse(struct reply *reply, int code, const char *format,
                                                  ...);

/* For a call that has just set errno. */
bool refuse_errno(struct reply *reply, const char *what);
