/* A library that allocates as it is loaded, and again when it is called. */
#include "scenario.h"

int run(void);

__attribute__((constructor)) FRAME void plugin_constructor(void)
{
    keep(malloc(3001));
}

int run(void)
{
    return keep(malloc(3002)) == NULL;
}
