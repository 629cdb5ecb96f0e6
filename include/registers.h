/* A thread's x86-64 registers at a timer sample: all that an operand's address can depend on. */
#pragma once

#include "types.h"

struct registers {
    __u64 general[16]; /* in the order of their encoding: rax rcx rdx rbx rsp rbp rsi rdi r8... */
    __u64 ip;
    __u64 fs_base;
};

/* Positions in `general`. */
enum {
    REGISTER_BX = 3,
    REGISTER_SP = 4,
    REGISTER_BP = 5,
};
