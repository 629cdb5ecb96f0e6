/* A process's mappings as the sharing collector needs them: what is shared, and whose stack. */
#pragma once

#include "collect/sharing/touch.h"
#include "process/process.h"
#include "registers.h"

struct regions;

/* `written_files` is the run's set of the files that some process maps shared and writable. */
GHashTable *written_files_new(void);
struct regions *regions_new(const struct process *process, GHashTable *written_files);
void regions_free(struct regions *regions);

/* Reads them again now and then, and sooner if `address` is in none. Older results then end. */
void regions_update(struct regions *regions, uint64_t address, int64_t time_ns);

/* Whether it maps something that another process may write, or may see it write. */
bool regions_share_memory(const struct regions *regions);

const struct region *regions_find(const struct regions *regions, uint64_t address);
struct line_key regions_line(const struct regions *regions, uint64_t address);
/* Where the process has a shared file's line. False if it does not map it. */
bool regions_address(const struct regions *regions, struct line_key line, uint64_t *address);

/* A sample shows where its thread's stack is. */
void regions_note_stack(struct regions *regions, pid_t tid, const struct registers *registers);
/* The live thread whose stack the region is, or 0. */
pid_t regions_stack_owner(const struct regions *regions, const struct region *region);
