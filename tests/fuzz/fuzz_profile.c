/* A profile with damaged bytes. */
#include "reports.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_and_report(profile_read_into, data, size, 0);
    return 0;
}
