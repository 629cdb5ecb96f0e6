/* Built twice, into libraries whose code lies alike but whose frames differ in size. */
#include "scenario.h"

int run(void);

FRAME void *NAME(void)
{
    char frame[FRAME_BYTES];
    keep(frame);
    return keep(malloc(FRAME_BYTES));
}

int run(void)
{
    return NAME() == NULL;
}
