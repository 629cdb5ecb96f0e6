/*
 * Works out which memory a thread touched just before a timer sample. The interrupt lands after a
 * slow access, so the instruction in question is the one before the sampled address. Where that is
 * in any doubt there is no answer.
 */
#pragma once

#include "binary/object.h"
#include "registers.h"

#define ACCESS_NO_REGISTER (-1)

struct access {
    uint64_t instruction; /* its address in the object */
    unsigned size;        /* in bytes */
    bool reads;
    bool writes; /* also for a compare-and-swap, which takes the cache line even if it fails */
    bool locked;

    /* The address is base + index * scale + displacement. */
    int8_t base; /* a position in registers.general, or ACCESS_NO_REGISTER */
    int8_t index;
    uint8_t scale;
    int64_t displacement;
    bool in_object;   /* rip-relative: `displacement` is an address in the object */
    bool fs_relative; /* counts from fs_base */
    bool is_32_bit;   /* the sum wraps at 4 GiB */
};

/*
 * The access by the instruction that ran before the one at `address`, or NULL. The object caches
 * and owns the answer. The first call reads all of the object's code.
 */
const struct access *access_before(struct object *object, uint64_t address);

/*
 * The address in the process. `load_bias` is what the loader added to the object's addresses.
 * False if the registers give no user-space address.
 */
bool access_address(const struct access *access, const struct registers *registers,
                    uint64_t load_bias, uint64_t *out);
