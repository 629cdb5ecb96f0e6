/*
 * The bulletin board: the cache lines that a process's threads were last seen to write. An access
 * to a line that another thread has just written is a communication between the two.
 */
#pragma once

#include "profile/sharing.h"

/* A write that is older than this says little about who has the line now. */
#define BOARD_FRESH_NS 20000000

struct board;

struct sampled_access {
    int64_t time_ns;
    uint32_t tid;
    uint64_t address;
    unsigned size;
    bool writes;
};

struct board *board_new(void);
void board_free(struct board *board);

void board_add(struct board *board, const struct sampled_access *access);

/* Appends a struct profile_pair for each pair that communicated. */
void board_store(const struct board *board, GArray *pairs);
