/* The sharing collector's record, and the map through which memtrace steers its programs. */
#pragma once

#include "registers.h"
#include "shared.h"
#include "stack.h"

enum sharing_record_type {
    SHARING_TIMER,
    SHARING_PMU,
    SHARING_HIT, /* of a watchpoint */
};

struct sharing_record {
    struct record header;
    struct registers registers;
    __u64 address; /* that the PMU gave, or that was watched; 0 if there is none */
    __u64 core;
    struct stack stack; /* empty unless it is wanted */
};

/* The one value of `sharing_control`. */
struct sharing_control {
    __u64 period_ns;
    __u8 wants_stacks[SLOT_COUNT]; /* only once a process is seen to share something */
};
