/* A program with an MPI library of no known family linked in. */
#include "scenario.h"

#define ROUTINE(name, ...)                                                                         \
    int name(void);                                                                                \
    __attribute__((noipa)) int name(void)                                                          \
    {                                                                                              \
        usleep(__VA_ARGS__);                                                                       \
        return 0;                                                                                  \
    }

ROUTINE(PMPI_Init, 1)
ROUTINE(PMPI_Send, 20000)
ROUTINE(PMPI_Finalize, 2)

int main(void)
{
    PMPI_Init();
    for (int i = 0; i < 3; i++)
        PMPI_Send();
    CHECK(PMPI_Finalize() == 0);
    return 0;
}
