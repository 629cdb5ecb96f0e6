/* OpenMP threads count in neighbouring elements of a vector. */
#include <atomic>
#include <ctime>
#include <omp.h>
#include <vector>

class Counter {
  public:
    std::atomic<int> events{0};
    int limit = 0;
};

int main()
{
    std::vector<Counter> counters(4);
#pragma omp parallel num_threads(4)
    while (std::clock() < CLOCKS_PER_SEC * 4 / 5) {
        Counter &counter = counters[omp_get_thread_num()];
        for (int i = 0; i < 20000; i++)
            counter.events++;
    }
}
