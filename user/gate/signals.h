/* The empty functions on which memtrace puts its probes. Only sampled blocks reach them. */
#pragma once

#include <stddef.h>

#define GATE_EXPORT __attribute__((visibility("default")))

#define NOT_SAMPLED (-1)

/* `shift` gives the block's weight, or is NOT_SAMPLED at the end of a sampled block's resize. */
GATE_EXPORT void memtrace_gate_allocated(void *block, size_t size, void *resized, int shift);
GATE_EXPORT void memtrace_gate_resizing(void *block);
GATE_EXPORT void memtrace_gate_released(void *block);
