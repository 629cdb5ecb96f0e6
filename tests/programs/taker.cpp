// A library whose constructor waits for a thread that allocates, and which frees what it is given.
#include <cstdlib>
#include <thread>

static const bool started = (std::thread([] { delete[] new int[4]; }).join(), true);
void *kept;

extern "C" void take(void *block)
{
    kept = std::malloc(8 << 20);
    std::free(block);
}
