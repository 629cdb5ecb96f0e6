/* The calls that jemalloc, tcmalloc and mimalloc have beside the standard ones. */
#include "scenario.h"

#include <gperftools/tcmalloc.h>
#include <jemalloc/jemalloc.h>
#include <mimalloc.h>

#if defined(WITH_jemalloc)
FRAME void extended(void)
{
    dallocx(mallocx(100, 0), 0);
    sdallocx(mallocx(200, MALLOCX_ALIGN(8)), 200, MALLOCX_ALIGN(8));
    void *block = rallocx(mallocx(300, 0), 1001, 0);
    CHECK(xallocx(block, MIB, 0, 0) < MIB);
    CHECK(xallocx(block, 1002, 0, 0) >= 1002);
    keep(block);
}
#elif defined(WITH_tcmalloc_minimal)
FRAME void extended(void)
{
    tc_free_sized(tc_malloc(100), 100);
    tc_cfree(tc_calloc(2, 100));
    free(tc_malloc_skip_new_handler(300));
    keep(tc_realloc(tc_memalign(64, 1001), 1002));
}
#else
FRAME void extended(void)
{
    mi_free_size(mi_zalloc(100), 100);
    mi_free(mi_heap_calloc(mi_heap_get_default(), 2, 100));
    free(mi_malloc_aligned(300, 64));
    keep(mi_recalloc(mi_mallocn(7, 143), 2, 501));
}
#endif

SCENARIOS(SCENARIO(extended))
