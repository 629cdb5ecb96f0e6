/*
 * operator new and delete. jemalloc, tcmalloc and mimalloc have their own, which do not call
 * malloc, so the gate does that for them. Any other library's are called as they are: those either
 * call malloc, or keep memory that memtrace does not see anyway.
 */
#include "gate/signals.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>

/* Each takes at most three words, and passing on more than it takes does no harm. */
typedef void *operator_new(size_t size, size_t second, size_t third);
typedef void operator_delete(void *block, size_t second, size_t third);

struct route {
    _Atomic bool known;
    void *_Atomic other; /* NULL for through malloc */
};

static void *library_of(void *address)
{
    Dl_info info;
    return address && dladdr(address, &info) ? info.dli_fbase : NULL;
}

__attribute__((noinline)) static void find_route(struct route *route, const char *name)
{
    void *found = dlsym(RTLD_NEXT, name);
    if (!found)
        dlerror();
    if (found && library_of(found) != library_of(dlsym(RTLD_NEXT, "malloc")))
        route->other = found;
    route->known = true;
}

static void *other_library(struct route *route, const char *name)
{
    if (!route->known)
        find_route(route, name);
    return route->other;
}

/* The real one runs the new-handler and throws. A plugin's C++ library is not among the next. */
__attribute__((noinline)) static operator_new *find_real(const char *name, void *caller)
{
    void *real = dlsym(RTLD_NEXT, name);
    Dl_info info;
    if (!real && dladdr(caller, &info))
        real = dlsym(dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
    return (operator_new *)real;
}

static void *allocate_aligned(size_t size, size_t alignment)
{
    void *block;
    return posix_memalign(&block, alignment < sizeof(block) ? sizeof(block) : alignment, size)
               ? NULL
               : block;
}

#define NEW(name, allocation)                                                                      \
    GATE_EXPORT operator_new name;                                                                 \
    void *name(size_t size, size_t second, size_t third)                                           \
    {                                                                                              \
        static struct route route;                                                                 \
        operator_new *other = (operator_new *)other_library(&route, #name);                        \
        void *block = other ? NULL : (allocation);                                                 \
        if (block)                                                                                 \
            return block;                                                                          \
        return (other ? other : find_real(#name, __builtin_return_address(0)))(size, second,       \
                                                                               third);             \
    }

#define DELETE(name)                                                                               \
    GATE_EXPORT operator_delete name;                                                              \
    void name(void *block, size_t second, size_t third)                                            \
    {                                                                                              \
        static struct route route;                                                                 \
        operator_delete *other = (operator_delete *)other_library(&route, #name);                  \
        if (other)                                                                                 \
            other(block, second, third);                                                           \
        else                                                                                       \
            free(block);                                                                           \
    }

NEW(_Znwm, malloc(size))
NEW(_Znam, malloc(size))
NEW(_ZnwmRKSt9nothrow_t, malloc(size))
NEW(_ZnamRKSt9nothrow_t, malloc(size))
NEW(_ZnwmSt11align_val_t, allocate_aligned(size, second))
NEW(_ZnamSt11align_val_t, allocate_aligned(size, second))
NEW(_ZnwmSt11align_val_tRKSt9nothrow_t, allocate_aligned(size, second))
NEW(_ZnamSt11align_val_tRKSt9nothrow_t, allocate_aligned(size, second))

DELETE(_ZdlPv)
DELETE(_ZdaPv)
DELETE(_ZdlPvm)
DELETE(_ZdaPvm)
DELETE(_ZdlPvRKSt9nothrow_t)
DELETE(_ZdaPvRKSt9nothrow_t)
DELETE(_ZdlPvSt11align_val_t)
DELETE(_ZdaPvSt11align_val_t)
DELETE(_ZdlPvmSt11align_val_t)
DELETE(_ZdaPvmSt11align_val_t)
DELETE(_ZdlPvSt11align_val_tRKSt9nothrow_t)
DELETE(_ZdaPvSt11align_val_tRKSt9nothrow_t)
