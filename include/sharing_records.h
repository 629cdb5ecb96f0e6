/* The sharing collector's record: where a timer found a thread. */
#pragma once

#include "records.h"
#include "registers.h"

enum sharing_record_type {
    SHARING_SAMPLE,
};

#define SHARING_PERIOD_NS 1000000

struct sharing_sample {
    struct record header;
    struct registers registers;
};
