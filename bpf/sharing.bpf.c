/* Timer samples of a thread's registers, from which memtrace works out what it just accessed. */
#include "ring.bpf.h"
#include "sharing_records.h"
#include "x86.bpf.h"

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, __u64);
} sharing_times SEC(".maps");

SEC("perf_event")
int sharing_sample(struct bpf_perf_event_data *event)
{
    struct target target;
    if (!find_target(&target) || !target.slot->active)
        return 0;
    struct sharing_sample sample;
    start_record(&sample.header, &target, FAMILY_SHARING, SHARING_SAMPLE);

    /* A thread that starts during an attach can inherit one timer and be given another. */
    __u64 *last = bpf_task_storage_get(&sharing_times, bpf_get_current_task_btf(), NULL,
                                       BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (last) {
        if (sample.header.time - *last < SHARING_PERIOD_NS * 2 / 3)
            return 0;
        *last = sample.header.time;
    }
    copy_registers(&event->regs, &sample.registers);
    send(&target, &sample, sizeof(sample));
    return 0;
}
