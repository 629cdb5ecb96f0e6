/* Fixed-width types for the headers that BPF and user code share. */
#pragma once

#ifdef __bpf__
#include "kernel.h"
#else
#include <linux/types.h>
#include <stdbool.h>
#endif
