/*
 * hoard BLOCKS BYTES: prints "ready", and after a line on stdin makes a list of that many blocks,
 * each full of pointers and other words. Prints "ready" again, and exits at the end of its input.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static void **volatile list;

static void meet(void)
{
    puts("ready");
    fflush(stdout);
    getchar();
}

int main(int argc, char **argv)
{
    size_t words = argc == 3 ? strtoul(argv[2], NULL, 10) / sizeof(void *) : 0;
    if (!words) {
        fprintf(stderr, "usage: hoard BLOCKS BYTES\n");
        return 2;
    }
    meet();
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        void **block = malloc(words * sizeof(void *));
        if (!block)
            return 1;
        for (size_t i = 0; i < words; i++)
            block[i] = i % 8 ? (void *)(uintptr_t)(left * i) : list;
        list = block;
    }
    meet();
    return 0;
}
