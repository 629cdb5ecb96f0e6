/* One program in two versions, for diff and symbolize. The second has moved lines and more code. */
#include <stdlib.h>

#if VERSION == 2
#line 1000
#define SIZE(old, new) (new)
#else
#define SIZE(old, new) (old)
#endif

static void *volatile kept[4];

__attribute__((noinline)) static void grows(void)
{
    kept[0] = malloc(SIZE(1000, 5000)); /* line: grows */
}

__attribute__((noinline)) static void shrinks(void)
{
    kept[1] = malloc(SIZE(3000, 2000));
}

__attribute__((noinline)) static void stays(void)
{
    kept[2] = malloc(700);
}

__attribute__((noinline)) static void appears(void)
{
    kept[3] = malloc(64);
}

int main(void)
{
    if (VERSION == 2)
        appears();
    grows();
    shrinks();
    stays();
    free(kept[1]);
    return 0;
}
