#include "binary/functions.h"

#include <dwarf.h>

#include "binary/cfi.h"
#include "binary/elf_file.h"
#include "binary/object_internal.h"

/* .eh_frame_hdr, in the one encoding that linkers write. Offsets count from the section. */
struct frame_index {
    uint8_t version;
    uint8_t frames_encoding;
    uint8_t count_encoding;
    uint8_t entry_encoding;
    int32_t frames;
    uint32_t count;
    struct {
        int32_t function;
        int32_t frame;
    } entries[];
};

static const struct frame_index *read_frame_index(const struct object *object, uint64_t *base)
{
    Elf_Scn *section = elf_file_section(object_elf(object), ".eh_frame_hdr");
    const Elf_Data *data = elf_file_contents(section);
    if (!data || data->d_size < sizeof(struct frame_index))
        return NULL;
    const struct frame_index *index = data->d_buf;
    if (index->version != 1 || index->frames_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
        index->count_encoding != DW_EH_PE_udata4 ||
        index->entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        index->count > (data->d_size - sizeof *index) / sizeof index->entries[0])
        return NULL;
    *base = elf64_getshdr(section)->sh_addr;
    return index;
}

/* libdw tells the extent of a row of rules, but not of the function that the row belongs to. */
static bool range_from_frames(struct object *object, uint64_t address, struct code_range *range)
{
    uint64_t base;
    const struct frame_index *index = read_frame_index(object, &base);
    if (!index || !cfi_describes(object, address))
        return false;
    size_t low = 0, high = index->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (base + index->entries[middle].function <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return false;
    range->start = base + index->entries[low - 1].function;
    range->end = low < index->count ? base + index->entries[low].function : UINT64_MAX;
    range->end = cfi_described_until(object, address, range->end);
    return true;
}

bool function_range_at(struct object *object, uint64_t address, struct code_range *range)
{
    if (range_from_frames(object, address, range))
        return true;
    struct symbol symbol;
    if (!object_symbol_covering(object, address, &symbol))
        return false;
    *range = (struct code_range){symbol.address, symbol.address + symbol.size};
    return true;
}
