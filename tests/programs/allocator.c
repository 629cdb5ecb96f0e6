/*
 * An allocator to preload. Unlike Debian's glibc it can be built with endbr64 at each function's
 * start. Its functions call each other, and each block is a mapping: a page that holds the size,
 * then the bytes. So every block is page-aligned.
 */
#include "scenario.h"

#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>

static size_t *header_of(void *block)
{
    return (size_t *)((char *)block - PAGE);
}

static size_t product(size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

void *malloc(size_t size)
{
    if (size >= SIZE_MAX / 2)
        return NULL;
    size_t *header =
        mmap(NULL, PAGE + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (header == MAP_FAILED)
        return NULL;
    *header = size;
    return (char *)header + PAGE;
}

void free(void *ptr)
{
    if (ptr)
        munmap(header_of(ptr), PAGE + *header_of(ptr));
}

void *calloc(size_t nmemb, size_t size)
{
    return malloc(product(nmemb, size));
}

void *realloc(void *ptr, size_t size)
{
    if (!ptr)
        return malloc(size);
    void *moved = size ? malloc(size) : NULL;
    if (moved)
        memcpy(moved, ptr, size < *header_of(ptr) ? size : *header_of(ptr));
    if (moved || !size)
        free(ptr);
    return moved;
}

void *reallocarray(void *ptr, size_t nmemb, size_t size)
{
    return realloc(ptr, product(nmemb, size));
}

void *memalign(size_t alignment, size_t size)
{
    return PAGE % alignment ? NULL : malloc(size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return memalign(alignment, size);
}

int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    void *block = memalign(alignment, size);
    if (!block)
        return EINVAL;
    *memptr = block;
    return 0;
}

void *valloc(size_t size)
{
    return memalign(PAGE, size);
}

void *pvalloc(size_t size)
{
    return valloc((size + PAGE - 1) / PAGE * PAGE);
}
