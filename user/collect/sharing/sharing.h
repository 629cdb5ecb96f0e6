/* The sharing collector: which threads touch each other's cache lines, from timer samples. */
#pragma once

#include "trace/collector.h"

extern const struct collector sharing_collector;
