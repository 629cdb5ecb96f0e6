/* The pages collector's records: resident memory that came, went or moved. */
#pragma once

#include "stack.h"

enum pages_record_type {
    PAGES_GROWTH,
    PAGES_FAULT,   /* a growth record with only its stack; its outcome may follow */
    PAGES_OUTCOME, /* a growth record without a stack, for the thread's last PAGES_FAULT */
    PAGES_RELEASE,
    PAGES_MOVE,
};

/* One page in so many is sampled. As many or more that come at once are all recorded. */
#define PAGES_PER_SAMPLE 16

/* In the order of the profile's enum page_kind. */
enum pages_counter {
    COUNTER_ANONYMOUS,
    COUNTER_FILE,
    COUNTER_SHARED,
    COUNTER_COUNT,
};

struct pages_growth {
    struct record header;
    __u64 address; /* of one of the pages; 0 if the kernel chose it and has yet to tell */
    __u64 length;  /* with no address: of the mapping that is being made, if one is */
    __u32 pages;   /* that the sample stands for */
    __u32 counter;
    struct stack stack;
};

/* A system call is emptying a range, and has just released some of its pages. */
struct pages_release {
    struct record header;
    __u64 address;
    __u64 length;
    __u32 pages;
    __u32 counter;
};

struct pages_move {
    struct record header;
    __u64 from;
    __u64 to;
    __u64 length;
};

/* A value in the map `pages_processes`, by slot. */
struct pages_process {
    __u64 chosen;                /* memtrace writes the target's key plus one */
    __u64 program;               /* which one of its programs the rest is about; 0 for none yet */
    __s64 counts[COUNTER_COUNT]; /* the kernel's, as last seen */
    __u64 highest_break;
};
