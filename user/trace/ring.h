/*
 * Reads the ring buffer. libbpf's reader would do, but for one thing that holds depend on: knowing
 * that every record written up to a given moment has been handled.
 */
#pragma once

#include "records.h"

#include <glib.h>

struct ring;

/* The record is valid during the call. Its writer sees it as handled once the call returns. */
typedef void ring_handler(void *context, const struct record *record);

/* `fd` is the map's, and stays the caller's. */
struct ring *ring_map(int fd, size_t bytes, GError **error);
void ring_unmap(struct ring *ring);

/* Handles what has been written so far and no more, so busy writers cannot keep it for ever. */
size_t ring_drain(struct ring *ring, ring_handler *handler, void *context);
