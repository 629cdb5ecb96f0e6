/* Programs that a tracer could harm or misread. */
#include "scenario.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>

ALLOCATION_SITE(in_global, malloc(2001))
ALLOCATION_SITE(on_own_stack, malloc(2008))
ALLOCATION_SITE(temporary, malloc(64))

static void *volatile global;
static ucontext_t outer, inner;
static jmp_buf escape;

static void coroutine(void)
{
    for (int i = 0; i < 3; i++) {
        free(temporary());
        swapcontext(&inner, &outer);
    }
    say("intact\n");
    exit(0);
}

FRAME void resume(void)
{
    void *volatile block = on_own_stack();
    for (;; free(temporary()))
        swapcontext(&outer, &inner);
    keep(block);
}

/* The coroutine's stack lies above a frame that is still live when the coroutine exits. */
FRAME void switches_stacks(void)
{
    if (!setjmp(escape)) {
        global = in_global();
        longjmp(escape, 1);
    }
    char stack[64 * KIB];
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    makecontext(&inner, coroutine, 0);
    resume();
    keep(stack);
}

#define ALLOW(name)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1),                                         \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

FRAME void sandboxed(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        ALLOW(read),
        ALLOW(write),
        ALLOW(brk),
        ALLOW(getrandom),
        ALLOW(exit_group),
        ALLOW(restart_syscall),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog program = {sizeof(filter) / sizeof(*filter), filter};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
          prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
    meet_test();
    global = in_global();
    free(temporary());
    say("intact\n");
}

struct pool {
    char *next;
};

__attribute__((noinline, used)) void *pool_get(struct pool *pool, size_t size);
__attribute__((noinline, used)) void pool_put(struct pool *pool, void *block);

void *pool_get(struct pool *pool, size_t size)
{
    return keep((pool->next += size) - size);
}

void pool_put(struct pool *pool, void *block)
{
    keep(pool);
    keep(block);
}

FRAME void own_pool(void)
{
    static char memory[4 * KIB];
    static struct pool pool = {memory + 64};
    pool_put(&pool, pool_get(&pool, 104));
    global = pool_get(&pool, 200);
    keep(pool_get(&pool, 304));
    global = keep(global);
    pool.next = NULL;
}

SCENARIOS(SCENARIO(switches_stacks), SCENARIO(sandboxed), SCENARIO(own_pool))
