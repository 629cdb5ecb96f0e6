#include "binary/access.h"

#include "binary/decode_x86.h"
#include "binary/flow_x86.h"
#include "binary/object_internal.h"

#define WIDEST_ACCESS 64
#define FIRST_PAGE_END 4096
/* With five levels of page tables. */
#define USER_SPACE_END (1ULL << 56)

struct known_access {
    uint64_t address;
    bool found;
    struct access access;
};

/* Whether the memory operand names the very bytes that the instruction reads or writes. */
static bool operand_is_exact(const struct instruction *instruction)
{
    const ZydisDecodedInstruction *info = &instruction->info;
    switch (info->meta.category) {
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
    case ZYDIS_CATEGORY_PREFETCH:
    case ZYDIS_CATEGORY_PREFETCHWT1:
    case ZYDIS_CATEGORY_UNCOND_BR:
        return false;
    default:
        break;
    }
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_CLFLUSH:
    case ZYDIS_MNEMONIC_CLFLUSHOPT:
    case ZYDIS_MNEMONIC_CLWB:
    case ZYDIS_MNEMONIC_CLDEMOTE:
    case ZYDIS_MNEMONIC_VMASKMOVPS:
    case ZYDIS_MNEMONIC_VMASKMOVPD:
    case ZYDIS_MNEMONIC_VPMASKMOVD:
    case ZYDIS_MNEMONIC_VPMASKMOVQ:
        return false;
    case ZYDIS_MNEMONIC_BT:
    case ZYDIS_MNEMONIC_BTC:
    case ZYDIS_MNEMONIC_BTR:
    case ZYDIS_MNEMONIC_BTS:
        /* A bit number in a register can reach far beyond the operand. */
        return instruction->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    default:
        return info->avx.mask.reg == ZYDIS_REGISTER_NONE || info->avx.mask.reg == ZYDIS_REGISTER_K0;
    }
}

/* Stack and string instructions have a hidden one, and so give none. */
static const ZydisDecodedOperand *only_memory_operand(const struct instruction *instruction)
{
    const ZydisDecodedOperand *found = NULL;
    for (unsigned i = 0; i < instruction->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
            continue;
        if (found || operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN ||
            operand->mem.type != ZYDIS_MEMOP_TYPE_MEM || operand->mem.segment == ZYDIS_REGISTER_GS)
            return NULL;
        found = operand;
    }
    return found;
}

/* False if the sample no longer has the value that the instruction used. */
static bool address_register(const struct instruction *instruction, ZydisRegister reg,
                             int8_t *number)
{
    *number = ACCESS_NO_REGISTER;
    if (reg == ZYDIS_REGISTER_NONE || reg == ZYDIS_REGISTER_RIP)
        return true;
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    *number = ZydisRegisterGetId(whole);
    return ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64 &&
           !instruction_writes(instruction, whole);
}

static bool describe(const struct instruction *instruction, struct access *access)
{
    const ZydisDecodedOperand *operand = only_memory_operand(instruction);
    if (!operand || !operand_is_exact(instruction))
        return false;
    *access = (struct access){
        .instruction = instruction->address,
        .size = operand->size / 8,
        .reads = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ,
        .writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
        .locked = instruction->info.attributes & ZYDIS_ATTRIB_HAS_LOCK ||
                  instruction->info.mnemonic == ZYDIS_MNEMONIC_XCHG,
        .scale = operand->mem.scale,
        .displacement = operand->mem.disp.value,
        .in_object = operand->mem.base == ZYDIS_REGISTER_RIP,
        .fs_relative = operand->mem.segment == ZYDIS_REGISTER_FS,
        .is_32_bit = instruction->info.address_width == 32,
    };
    if (access->in_object)
        access->displacement += (int64_t)instruction->end;
    return access->size > 0 && access->size <= WIDEST_ACCESS &&
           address_register(instruction, operand->mem.base, &access->base) &&
           address_register(instruction, operand->mem.index, &access->index);
}

/* A repeated string instruction is interrupted midway, with registers that it has changed. */
static bool may_be_under_way(const struct object *object, uint64_t address)
{
    struct instruction instruction;
    return !decode_at(object, address, &instruction) ||
           instruction.info.attributes &
               (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
}

static bool find_access(struct object *object, uint64_t address, struct access *access)
{
    uint64_t previous;
    struct instruction instruction;
    return flow_only_predecessor(object, address, &previous) &&
           !may_be_under_way(object, address) && decode_at(object, previous, &instruction) &&
           describe(&instruction, access);
}

static void *accesses_new(G_GNUC_UNUSED struct object *object)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
}

static void accesses_free(void *accesses)
{
    g_hash_table_unref(accesses);
}

static const struct object_cache accesses_cache = {accesses_new, accesses_free};

const struct access *access_before(struct object *object, uint64_t address)
{
    GHashTable *accesses = object_cached(object, &accesses_cache);
    struct known_access *known = g_hash_table_lookup(accesses, &address);
    if (!known) {
        known = g_new0(struct known_access, 1);
        known->address = address;
        known->found = find_access(object, address, &known->access);
        g_hash_table_add(accesses, known);
    }
    return known->found ? &known->access : NULL;
}

bool access_address(const struct access *access, const struct registers *registers,
                    uint64_t load_bias, uint64_t *out)
{
    uint64_t address = access->displacement;
    if (access->in_object)
        address += load_bias;
    if (access->base != ACCESS_NO_REGISTER)
        address += registers->general[access->base];
    if (access->index != ACCESS_NO_REGISTER)
        address += registers->general[access->index] * access->scale;
    if (access->is_32_bit)
        address = (uint32_t)address;
    if (access->fs_relative) {
        if (!registers->fs_base)
            return false;
        address += registers->fs_base;
    }
    *out = address;
    return address >= FIRST_PAGE_END && address < USER_SPACE_END;
}
