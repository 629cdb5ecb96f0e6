// Every form of operator new and delete, and a new that throws.
#include <cstdio>
#include <cstring>
#include <new>

#define FRAME extern "C" __attribute__((noipa))

static void *volatile kept[16];
static int count;

static void keep(void *block)
{
    kept[count++] = block;
}

#define FORM(name, allocation, release)                                                            \
    FRAME void name()                                                                              \
    {                                                                                              \
        void *block = allocation;                                                                  \
        keep(allocation);                                                                          \
        release;                                                                                   \
        kept[15] = nullptr;                                                                        \
    }

constexpr std::align_val_t wide{256};

FORM(plain, operator new(1001), operator delete(block))
FORM(array, operator new[](1002), operator delete[](block))
FORM(sized, operator new(1003), operator delete(block, 1003))
FORM(no_throw, operator new(1004, std::nothrow), operator delete(block, std::nothrow))
FORM(aligned, operator new(1024, wide), operator delete(block, wide))
FORM(aligned_sized, operator new[](2048, wide, std::nothrow), operator delete[](block, 2048, wide))

FRAME void copied()
{
    static const char *volatile text = "twelve bytes";
    keep(strdup(text));
}

static volatile size_t too_much = size_t{1} << 60;

static void *volatile reserve;

static void give_up_reserve()
{
    operator delete(reserve);
    reserve = nullptr;
    std::set_new_handler(nullptr);
}

FRAME void throws()
{
    reserve = operator new(5000);
    std::set_new_handler(give_up_reserve);
    for (int i = 0; i < 3; i++) {
        try {
            keep(operator new(too_much));
        } catch (const std::bad_alloc &) {
            std::puts("caught");
        }
    }
}

int main(int argc, char **)
{
    if (argc > 1)
        throws();
    plain();
    array();
    sized();
    no_throw();
    aligned();
    aligned_sized();
    copied();
    return count == 7 ? 0 : 1;
}
