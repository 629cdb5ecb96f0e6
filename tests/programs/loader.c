/* Libraries that are loaded in ways that a preloaded one can get wrong. */
#include "scenario.h"

#include <dlfcn.h>

FRAME void *handed_over(void)
{
    return keep(malloc(4 * MIB));
}

static void use(void *library)
{
    CHECK(library != NULL);
    void (*take)(void *) = dlsym(library, "take");
    take(handed_over());
}

FRAME void plainly(void)
{
    use(dlopen(arguments[0], RTLD_NOW));
}

FRAME void deeply(void)
{
    use(dlopen(arguments[0], RTLD_NOW | RTLD_DEEPBIND));
}

SCENARIOS(SCENARIO(plainly), SCENARIO(deeply))
