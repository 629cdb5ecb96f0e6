/* The heap collector's records, and the cookies that tell its programs which function they are on.
 */
#pragma once

#include "stack.h"

/* How an allocating function takes its arguments. */
enum heap_call {
    CALL_MALLOC,         /* (size) */
    CALL_CALLOC,         /* (count, size) */
    CALL_MEMALIGN,       /* (alignment, size) */
    CALL_POSIX_MEMALIGN, /* (&block, alignment, size) */
    CALL_REALLOC,        /* (block, size) */
    CALL_REALLOCARRAY,   /* (block, count, size) */
};

enum heap_record_type {
    HEAP_FREE,     /* struct heap_release */
    HEAP_RESIZING, /* struct heap_release: realloc was entered, and may reuse the address at once */
    HEAP_ALLOCATION,
    HEAP_MMAP, /* struct heap_mapping, as are the next two; also the cookies of their probes */
    HEAP_MUNMAP,
    HEAP_MREMAP,
    HEAP_ANY_SYSCALL, /* only a cookie: the probe is in syscall() */
};

struct heap_release {
    struct record header;
    __u64 address;
};

/* The process's resident peak rose during the call. */
#define ALLOCATION_RAISED_RESIDENT 1

struct heap_allocation {
    struct record header;
    __u64 address; /* 0 if the call gave no block */
    __u64 size;
    __u64 resized; /* the block of the thread's last HEAP_RESIZING, or 0 */
    struct stack stack;
};

/* The call came from an allocating function. There is no stack. */
#define MAPPING_BY_ALLOCATOR 1

/* Sent after a system call that succeeded. */
struct heap_mapping {
    struct record header;
    __u64 result;
    __u64 arguments[4];
    struct stack stack; /* starts in the function that made the system call */
};
