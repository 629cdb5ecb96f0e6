/* Resident memory of known size and kind. */
#include "scenario.h"

#include <fcntl.h>
#include <sys/mman.h>

static void *touch(void *start, size_t bytes)
{
    CHECK(start && start != MAP_FAILED);
    return keep(memset(start, 1, bytes));
}

FRAME void *never_touched(void)
{
    return keep(malloc(256 * MIB));
}

FRAME void *touched_block(size_t bytes)
{
    return keep(touch(malloc(bytes), bytes));
}

FRAME void *shared_mapping(void)
{
    return keep(touch(
        mmap(NULL, 16 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), 16 * MIB));
}

static void print_status(void)
{
    char status[4096] = "";
    CHECK(read(open("/proc/self/status", O_RDONLY), status, sizeof(status) - 1) > 0);
    say(status);
}

/* Maps the file that it is given, and prints the kernel's figures at the resident peak. */
FRAME void two_peaks(void)
{
    free(never_touched());

    int file = open(arguments[0], O_RDONLY);
    size_t file_bytes = lseek(file, 0, SEEK_END);
    void *mapped = mmap(NULL, file_bytes, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0);
    CHECK(mapped != MAP_FAILED);
    void *shared = shared_mapping();
    void *block = touched_block(48 * MIB);
    print_status();
    free(block);
    munmap(shared, 16 * MIB);
    munmap(mapped, file_bytes);
}

/* Takes as many MiB as it is told, one at a time, and holds them until the test lets go. */
FRAME void hoard(void)
{
    for (long left = strtol(arguments[0], NULL, 10); left > 0; left--)
        touched_block(MIB);
    meet_test();
}

SCENARIOS(SCENARIO(two_peaks), SCENARIO(hoard))
