/* OpenMP threads count in neighbouring elements of a vector, or with an argument of an array. */
#include <atomic>
#include <ctime>
#include <omp.h>
#include <vector>

class Counter
{
  public:
    std::atomic<int> events{0};
    int limit = 0;
};

template <typename Counters> static void count(Counters &counters)
{
#pragma omp parallel num_threads(4)
    while (std::clock() < CLOCKS_PER_SEC * 4 / 5) {
        Counter &counter = counters[omp_get_thread_num()];
        for (int i = 0; i < 20000; i++)
            counter.events++;
    }
}

int main(int argc, char **)
{
    std::vector<Counter> in_heap(4);
    alignas(64) Counter on_stack[4];
    argc > 1 ? count(on_stack) : count(in_heap);
}
