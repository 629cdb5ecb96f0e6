/* Calls of mmap, mremap and munmap with known answers. */
#include "scenario.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

FRAME char *map_ten_pages(void)
{
    char *start = mmap(NULL, 10 * PAGE, PROT_READ | PROT_WRITE, ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

FRAME void map_over(char *start, size_t bytes)
{
    CHECK(mmap(start, bytes, PROT_READ, ANONYMOUS | MAP_FIXED, -1, 0) == start);
}

FRAME void partial_unmaps(void)
{
    char *start = map_ten_pages();
    CHECK(munmap(start, PAGE) == 0);
    CHECK(munmap(start + 4 * PAGE, PAGE + 1) == 0);
    CHECK(munmap(start + 9 * PAGE, PAGE) == 0);
    CHECK(munmap(start + 4 * PAGE, PAGE) == 0);
}

FRAME void fixed_over_old(void)
{
    map_over(map_ten_pages() + 2 * PAGE, 3 * PAGE);
    keep(NULL);
}

FRAME void unmap_across_two(void)
{
    char *start = map_ten_pages();
    map_over(start + 5 * PAGE, 5 * PAGE);
    CHECK(munmap(start + 4 * PAGE, 3 * PAGE) == 0);
}

FRAME void failures(void)
{
    char *start = map_ten_pages();
    CHECK(munmap(start + 1, PAGE) != 0);
    CHECK(mmap(start + 1, PAGE, PROT_READ, ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED);
    CHECK(mremap(start, PAGE, 2 * PAGE, 0) == MAP_FAILED);
}

FRAME char *remap(char *start, size_t old_bytes, size_t new_bytes)
{
    start = mremap(start, old_bytes, new_bytes, MREMAP_MAYMOVE);
    CHECK(start != MAP_FAILED);
    return start;
}

FRAME void remaps(void)
{
    char *start = remap(map_ten_pages(), 10 * PAGE, 1000 * PAGE);
    CHECK(munmap(start, 100 * PAGE) == 0);
}

FRAME void file_over_old(void)
{
    char *start = map_ten_pages();
    int file = open("/proc/self/exe", O_RDONLY);
    CHECK(mmap(start, PAGE, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0) == start);
}

static int unmap_by_syscall(void *start, size_t size)
{
    return (int)syscall(SYS_munmap, start, size);
}

static void protect_code(size_t start, int more)
{
    CHECK(mprotect((void *)(start / PAGE * PAGE), 2 * PAGE, PROT_READ | PROT_EXEC | more) == 0);
}

FRAME void writable_code(void)
{
    protect_code((size_t)malloc, PROT_WRITE);
    meet_test();
    keep(malloc(1));
}

/* As Open MPI and UCX do: movabs to r11, and a jump there. */
static void replace_munmap(void)
{
    unsigned char jump[] = {0x49, 0xbb, 0, 0, 0, 0, 0, 0, 0, 0, 0x41, 0xff, 0xe3};
    size_t target = (size_t)unmap_by_syscall, start = (size_t)munmap;
    memcpy(jump + 2, &target, sizeof(target));
    protect_code(start, PROT_WRITE);
    memcpy((void *)start, jump, sizeof(jump));
    protect_code(start, 0);
}

FRAME void raw_system_calls(void)
{
    replace_munmap();
    meet_test();
    char *start = (char *)syscall(SYS_mmap, NULL, 5 * PAGE, PROT_READ, ANONYMOUS, -1, 0);
    CHECK(munmap(start + 3 * PAGE, PAGE) == 0);
    keep(remap(start + 4 * PAGE, PAGE, 2 * PAGE));
}

static void *allocate_much(void *unused)
{
    (void)unused;
    return keep(realloc(malloc(8 * MIB), 16 * MIB));
}

/* The C library maps a stack, an arena and the block itself. */
FRAME void library_mappings(void)
{
    run_in_thread(allocate_much, NULL);
}

SCENARIOS(SCENARIO(partial_unmaps), SCENARIO(fixed_over_old), SCENARIO(unmap_across_two),
          SCENARIO(failures), SCENARIO(remaps), SCENARIO(file_over_old), SCENARIO(raw_system_calls),
          SCENARIO(library_mappings), SCENARIO(writable_code))
