/* Call paths that make known amounts of memory resident, and release them in every way. */
#include "scenario.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>

#define HUGE_PAGE (2 * MIB)
#define WRITABLE (PROT_READ | PROT_WRITE)

static char *map(size_t bytes, int flags, int file)
{
    char *start = mmap(NULL, bytes, WRITABLE, flags | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

/* In small pages, whatever the system's setting. */
static char *fresh(size_t bytes)
{
    char *start = map(bytes, MAP_PRIVATE, -1);
    madvise(start, bytes, MADV_NOHUGEPAGE);
    return start;
}

/* Each is the innermost frame of the faults in a range. */
#define TOUCHER(name)                                                                              \
    FRAME char *name(char *start, size_t bytes)                                                    \
    {                                                                                              \
        for (size_t at = 0; at < bytes; at += PAGE)                                                \
            ((volatile char *)start)[at] = __LINE__ % 128;                                         \
        return start;                                                                              \
    }

TOUCHER(kept)
TOUCHER(also_kept)
TOUCHER(unmapped)
TOUCHER(advised)
TOUCHER(replaced)
TOUCHER(shrunk)
TOUCHER(trimmed)
TOUCHER(detached)
TOUCHER(shared)
TOUCHER(copied)

FRAME void looked_at(const volatile char *start, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += PAGE)
        (void)start[at];
}

FRAME void two_sites(void)
{
    kept(fresh(48 * MIB), 48 * MIB);
    also_kept(fresh(1024 * MIB), 16 * MIB);
    looked_at(fresh(32 * MIB), 32 * MIB); /* the zero page, which is not counted as resident */
}

FRAME void in_step(void)
{
    char *first = fresh(128 * MIB), *second = fresh(128 * MIB);
    for (size_t at = 0; at < 128 * MIB; at += PAGE) {
        kept(first + at, PAGE);
        also_kept(second + at, PAGE);
    }
}

/* Each site touches 16 MiB. The peak is when all have, and then they release all or half. */
FRAME void releases(void)
{
    size_t size = 16 * MIB, half = size / 2;
    int segment = shmget(IPC_PRIVATE, size, 0600);
    char *attached = shmat(segment, NULL, 0);
    CHECK(shmctl(segment, IPC_RMID, NULL) == 0);
    char *a = unmapped(fresh(size), size), *b = advised(fresh(size), size);
    char *c = replaced(fresh(size), size), *d = shrunk(fresh(size), size);
    trimmed(sbrk((intptr_t)size), size);
    detached(attached, size);

    CHECK(munmap(a, size) == 0 && madvise(b + half, half, MADV_DONTNEED) == 0);
    CHECK(mmap(c, size, WRITABLE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == c);
    CHECK(mremap(d, size, half, 0) == d && shmdt(attached) == 0);
    sbrk(-(intptr_t)half);
    also_kept(b + half, half); /* where another site's pages were */
    if (arguments[0])
        execlp("true", "true", NULL); /* which leaves no moment to look at its pages */
}

/* One page in five stays, and less than the kernel's batch of pages is ever held at once. */
FRAME void leak_under_churn(void)
{
    char *leak = fresh(64 * MIB), *scratch = fresh(4 * PAGE);
    for (size_t at = 0; at < 64 * MIB; at += PAGE) {
        kept(leak + at, PAGE);
        CHECK(madvise(advised(scratch, 4 * PAGE), 4 * PAGE, MADV_DONTNEED) == 0);
    }
}

static char *move(char *start, size_t bytes)
{
    char *moved = mremap(start, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, fresh(bytes));
    CHECK(moved != MAP_FAILED);
    return moved;
}

FRAME void moves(void)
{
    char *going = unmapped(fresh(16 * MIB), 16 * MIB);
    move(kept(fresh(32 * MIB), 32 * MIB), 32 * MIB);
    CHECK(munmap(move(going, 16 * MIB), 16 * MIB) == 0);
}

/* The file has 32 MiB. */
FRAME void kinds(void)
{
    int file = open(arguments[0], O_RDWR);
    looked_at(map(32 * MIB, MAP_PRIVATE, file), 32 * MIB);
    copied(map(16 * MIB, MAP_PRIVATE, file), 16 * MIB);
    shared(map(24 * MIB, MAP_SHARED, -1), 24 * MIB);
}

FRAME void truncated_by_another(void)
{
    looked_at(map(32 * MIB, MAP_SHARED, open(arguments[0], O_RDWR)), 32 * MIB);
    meet_test();
}

/* One write for each huge page. It then gives a quarter back, and prints what the kernel made. */
FRAME void huge(void)
{
    size_t size = 64 * MIB;
    char *start = map(size + HUGE_PAGE, MAP_PRIVATE, -1);
    start += -(size_t)start % HUGE_PAGE;
    CHECK(madvise(start, size, MADV_HUGEPAGE) == 0);
    for (size_t at = 0; at < size; at += HUGE_PAGE)
        kept(start + at + 5 * PAGE, PAGE);
    char figures[4096] = "";
    CHECK(read(open("/proc/self/smaps_rollup", O_RDONLY), figures, sizeof(figures) - 1) > 0);
    say(strchr(figures, '\n') + 1);
    CHECK(madvise(start, size, MADV_NOHUGEPAGE) == 0);
    for (size_t at = 0; at < size; at += HUGE_PAGE)
        CHECK(madvise(start + at, HUGE_PAGE / 4, MADV_DONTNEED) == 0);
}

FRAME char *populated(size_t bytes)
{
    return keep(map(bytes, MAP_PRIVATE | MAP_POPULATE, -1));
}

FRAME char *populated_briefly(size_t bytes)
{
    return keep(keep(map(bytes, MAP_PRIVATE | MAP_POPULATE, -1)));
}

FRAME void locked(char *start, size_t bytes)
{
    CHECK(mlock(start, bytes) == 0);
    keep(NULL);
}

FRAME void read_into(char *start, size_t bytes)
{
    int zeros = open("/dev/zero", O_RDONLY);
    for (size_t at = 0; at < bytes; at += MIB)
        CHECK(read(zeros, start + at, MIB) == (ssize_t)MIB);
}

/* The kernel touches these pages, in system calls. */
FRAME void by_the_kernel(void)
{
    char *brief = populated_briefly(24 * MIB), *buffer = fresh(32 * MIB);
    populated(16 * MIB);
    locked(fresh(6 * MIB), 6 * MIB);
    read_into(buffer, 32 * MIB);
    CHECK(munmap(brief, 24 * MIB) == 0 && munmap(buffer, 16 * MIB) == 0);
}

static void *touch_in_thread(void *unused)
{
    kept(fresh(16 * MIB), 16 * MIB);
    munmap(unmapped(fresh(8 * MIB), 8 * MIB), 8 * MIB);
    return unused;
}

FRAME void threads(void)
{
    pthread_t started[4];
    for (int i = 0; i < 4; i++)
        started[i] = start_thread(touch_in_thread, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(started[i], NULL);
}

/* What was resident before the test attached is no site's, and nor is its release. */
FRAME void before_and_after(void)
{
    char *old = unmapped(fresh(32 * MIB), 32 * MIB);
    meet_test();
    kept(fresh(16 * MIB), 16 * MIB);
    CHECK(munmap(old, 32 * MIB) == 0);
}

FRAME char *mostly_unused(void)
{
    return keep(malloc(64 * MIB));
}

FRAME char *unused_and_freed(void)
{
    return keep(malloc(32 * MIB + 1));
}

FRAME char *used(void)
{
    return keep(malloc(40 * MIB));
}

FRAME void untouched(void)
{
    kept(mostly_unused(), 16 * MIB);
    free(unused_and_freed());
    free(kept(used(), 40 * MIB));
}

/* A service: for each newline it keeps so many MiB more. */
FRAME void grows(void)
{
    size_t bytes = strtoul(arguments[0], NULL, 10) * MIB;
    for (say("ready\n"); await_test(); say("grown\n"))
        kept(fresh(bytes + PAGE), bytes);
}

SCENARIOS(SCENARIO(two_sites), SCENARIO(in_step), SCENARIO(releases), SCENARIO(leak_under_churn),
          SCENARIO(moves), SCENARIO(kinds), SCENARIO(truncated_by_another), SCENARIO(huge),
          SCENARIO(by_the_kernel), SCENARIO(threads), SCENARIO(before_and_after),
          SCENARIO(untouched), SCENARIO(grows))
