#include "collect/mpi/traffic.h"

/* The roles of one side of a call. */
struct side {
    enum role buffer, count, type, counts, types;
    enum part_kind block;
};
static const struct side sending = {SEND_BUFFER, SEND_COUNT, SEND_TYPE,
                                    SEND_COUNTS, SEND_TYPES, PART_SEND_BLOCK};
static const struct side receiving = {RECEIVE_BUFFER, RECEIVE_COUNT, RECEIVE_TYPE,
                                      RECEIVE_COUNTS, RECEIVE_TYPES, PART_RECEIVE_BLOCK};

static bool has(const struct arguments *arguments, enum role role)
{
    return routine_has(arguments->call->routine, role);
}

static int64_t times(int64_t count, int64_t size)
{
    int64_t bytes;
    return count < 0 || size < 0 || __builtin_mul_overflow(count, size, &bytes) ? PROFILE_UNKNOWN
                                                                                : bytes;
}

static int64_t bytes_of(const struct arguments *arguments, int64_t count, uint64_t type)
{
    return count ? times(count, handles_type_size(arguments->handles, type)) : 0;
}

/* Of a side with one count. Where a routine has only one side, that serves for both. */
static int64_t side_bytes(const struct arguments *arguments, const struct side *side)
{
    const struct call *call = arguments->call;
    if (!has(arguments, side->type))
        side = side == &sending ? &receiving : &sending;
    if (!has(arguments, side->type))
        return 0;
    int64_t count = has(arguments, side->count) ? call_count(call, side->count) : 1;
    if (has(arguments, PARTITIONS))
        count = times(count, call_int(call, PARTITIONS));
    return bytes_of(arguments, count, call_handle(call, side->type));
}

static int64_t peer_of(const struct arguments *arguments, struct communicator *communicator,
                       enum role role)
{
    const struct abi *abi = arguments->call->routine->abi;
    int rank = call_int(arguments->call, role);
    if (rank == abi->proc_null)
        return PROFILE_NOBODY;
    if (rank == abi->any_source && role == SOURCE)
        return PROFILE_ANY;
    return communicator ? handles_world_rank(arguments->handles, communicator, rank)
                        : PROFILE_UNKNOWN;
}

static int64_t tag_of(const struct call *call, enum role role)
{
    int tag = call_int(call, role);
    return tag == call->routine->abi->any_tag ? PROFILE_ANY : MAX(tag, PROFILE_UNKNOWN);
}

static void describe_messages(struct arguments *arguments, struct communicator *communicator)
{
    struct call *call = arguments->call;
    if (has(arguments, DESTINATION)) {
        int64_t peer = peer_of(arguments, communicator, DESTINATION);
        call->event.bytes = peer == PROFILE_NOBODY ? 0 : side_bytes(arguments, &sending);
        call_add_part(call, PART_SEND, peer, tag_of(call, SEND_TAG), call->event.bytes);
    }
    if (!has(arguments, SOURCE) && !has(arguments, MESSAGE))
        return;
    int64_t peer =
        has(arguments, SOURCE) ? peer_of(arguments, communicator, SOURCE) : PROFILE_UNKNOWN;
    int64_t tag = has(arguments, SOURCE) ? tag_of(call, RECEIVE_TAG) : PROFILE_UNKNOWN;
    enum routine_class class = call->routine->base_class;
    if (class == ROUTINE_PROBE || class == ROUTINE_POLL) {
        call_add_part(call, PART_PROBE, peer, tag, PROFILE_UNKNOWN);
        return;
    }
    int64_t bytes = peer == PROFILE_NOBODY ? 0 : side_bytes(arguments, &receiving);
    call_add_part(call, PART_RECEIVE, peer, tag, bytes);
    if (class == ROUTINE_RECEIVE) {
        call->event.bytes = bytes;
        call->is_bounded = bytes > 0;
    }
}

struct blocks_bytes {
    int64_t all;
    int64_t own; /* this rank's */
};

static size_t vector_length(const struct arguments *arguments, const struct side *side,
                            const struct communicator *communicator)
{
    const struct routine *routine = arguments->call->routine;
    if (routine->base_class == ROUTINE_NEIGHBOUR)
        return side == &sending ? communicator->out_degree : communicator->in_degree;
    return routine->effect == EFFECT_OWN_BLOCK ? communicator->local.size
                                               : communicator_peers(communicator)->size;
}

static struct blocks_bytes read_side(struct arguments *arguments, const struct side *side,
                                     struct communicator *communicator, bool tracing)
{
    struct call *call = arguments->call;
    if (!has(arguments, side->counts)) {
        int64_t bytes = side_bytes(arguments, side);
        return (struct blocks_bytes){bytes, bytes};
    }
    bool is_neighbour = call->routine->base_class == ROUTINE_NEIGHBOUR;
    struct blocks_bytes bytes = {PROFILE_UNKNOWN, PROFILE_UNKNOWN};
    if (!communicator ||
        (is_neighbour && !handles_find_neighbours(arguments->handles, communicator)))
        return bytes;
    size_t length = vector_length(arguments, side, communicator);
    struct elements counts = arguments_elements(arguments, side->counts, length);
    struct elements types = arguments_elements(arguments, side->types, length);
    if (!counts.bytes || (has(arguments, side->types) && !types.bytes))
        return bytes;
    bytes.all = 0;
    for (size_t i = 0; i < length; i++) {
        uint64_t type = types.bytes ? elements_handle(types, i) : call_handle(call, side->type);
        int64_t block = bytes_of(arguments, elements_number(counts, i), type);
        bytes.all = add_known(bytes.all, block);
        if ((int64_t)i == communicator->facts.rank)
            bytes.own = block;
        if (tracing && !is_neighbour)
            call_add_part(call, side->block,
                          handles_world_rank(arguments->handles, communicator, (int)i),
                          PROFILE_NOBODY, block);
    }
    return bytes;
}

static bool is_in_place(const struct arguments *arguments, const struct side *side)
{
    return has(arguments, side->buffer) &&
           call_word(arguments->call, side->buffer) == arguments->call->routine->abi->in_place;
}

/* Which of a collective's sides mean something on this rank. */
struct roles {
    bool sends;
    bool receives;
};

static struct roles find_roles(struct arguments *arguments, struct communicator *communicator)
{
    struct call *call = arguments->call;
    if (!has(arguments, ROOT))
        return (struct roles){true, true};
    int root = call_int(call, ROOT);
    bool is_inter = communicator && communicator->remote.size;
    bool is_root = is_inter ? root == call->routine->abi->root
                            : communicator && root == communicator->facts.rank;
    call->event.root = peer_of(arguments, communicator, ROOT);
    if (is_inter && is_root) {
        const struct communicator *world = handles_world(arguments->handles, false);
        call->event.root = world ? world->facts.rank : PROFILE_UNKNOWN;
    }
    bool is_leaf = !is_inter || root >= 0;
    return call->routine->effect == EFFECT_TO_ROOT ? (struct roles){is_leaf, is_root}
                                                   : (struct roles){is_root, is_leaf};
}

/* In place, all-to-all sends the blocks that it receives. */
static void mirror_blocks(struct call *call)
{
    for (unsigned i = 0, count = call->parts->len; i < count; i++) {
        struct profile_part block = g_array_index(call->parts, struct part, i).facts;
        call_add_part(call, PART_SEND_BLOCK, block.peer, block.tag, block.bytes);
    }
}

static void describe_collective(struct arguments *arguments, struct communicator *communicator,
                                bool tracing)
{
    struct call *call = arguments->call;
    struct roles roles = find_roles(arguments, communicator);
    enum effect effect = call->routine->effect;
    bool sends_in_place =
        roles.sends && (is_in_place(arguments, &sending) || effect == EFFECT_OWN_BLOCK);
    bool receives_in_place = roles.receives && is_in_place(arguments, &receiving);
    struct blocks_bytes sent = {PROFILE_UNKNOWN, PROFILE_UNKNOWN};
    struct blocks_bytes received = sent;
    if (roles.sends && !sends_in_place)
        sent = read_side(arguments, &sending, communicator, tracing);
    if (roles.receives && !receives_in_place)
        received = read_side(arguments, &receiving, communicator, tracing);

    if (receives_in_place) {
        received.all = sent.own;
    } else if (sends_in_place && has(arguments, SEND_COUNTS)) {
        sent.all = received.all;
        mirror_blocks(call);
    } else if (sends_in_place) {
        sent.all = effect == EFFECT_OWN_BLOCK ? received.all : received.own;
    }
    call->event.send_bytes = sent.all;
    call->event.receive_bytes = effect == EFFECT_OWN_BLOCK ? received.own : received.all;
    bool counts_received = effect == EFFECT_FROM_ROOT ? roles.receives : !roles.sends;
    call->event.bytes = !roles.sends && !roles.receives ? 0
                        : counts_received               ? received.all
                                                        : sent.all;
    if (communicator)
        call->ranks = communicator->local.size + communicator->remote.size;
}

/* One-sided calls and MPI-IO. */
static void describe_transfer(struct arguments *arguments)
{
    struct call *call = arguments->call;
    if (has(arguments, WINDOW))
        call->event.root =
            peer_of(arguments, handles_window(arguments->handles, call_handle(call, WINDOW)), ROOT);
    if (has(arguments, FILE_OFFSET))
        call->event.file_offset = MAX((int64_t)call_word(call, FILE_OFFSET), PROFILE_UNKNOWN);
    if (!has(arguments, WINDOW) || call->event.root != PROFILE_NOBODY)
        call->event.bytes = side_bytes(arguments, &sending);
    call->is_bounded =
        !has(arguments, WINDOW) && has(arguments, RECEIVE_TYPE) && call->event.bytes > 0;
}

void traffic_at_entry(struct arguments *arguments, bool tracing)
{
    struct call *call = arguments->call;
    enum routine_class class = call->routine->base_class;
    struct communicator *communicator = NULL;
    if (has(arguments, COMMUNICATOR))
        communicator = handles_communicator(arguments->handles, call_handle(call, COMMUNICATOR));
    call->event.communicator = communicator ? &communicator->facts : NULL;
    if (class == ROUTINE_COLLECTIVE || class == ROUTINE_NEIGHBOUR)
        describe_collective(arguments, communicator, tracing);
    else if (class == ROUTINE_ONE_SIDED || class == ROUTINE_IO)
        describe_transfer(arguments);
    else
        describe_messages(arguments, communicator);
}

void traffic_apply_status(struct handles *handles, struct profile_part *part, struct status status)
{
    if (part->peer == PROFILE_NOBODY || status.cancelled) {
        part->peer = PROFILE_NOBODY;
        part->bytes = 0;
        return;
    }
    if (part->peer == PROFILE_ANY && part->communicator)
        part->peer =
            handles_world_rank(handles, (struct communicator *)part->communicator, status.source);
    if (part->tag == PROFILE_ANY)
        part->tag = MAX(status.tag, PROFILE_UNKNOWN);
    part->bytes = MAX(status.bytes, PROFILE_UNKNOWN);
}

void traffic_at_return(struct arguments *arguments, bool tracing)
{
    struct call *call = arguments->call;
    uint64_t flag;
    struct status status;
    call->found_nothing = arguments_handle(arguments, FLAG, &flag) && !flag;
    if (call->found_nothing || has(arguments, REQUESTS) || !arguments_status(arguments, &status))
        return;
    if (call->is_bounded && status.bytes >= 0 && status.bytes <= call->event.bytes) {
        call->event.bytes = status.bytes;
        call->is_bounded = false;
    }
    if (tracing && call->parts->len)
        traffic_apply_status(arguments->handles,
                             &g_array_index(call->parts, struct part, call->parts->len - 1).facts,
                             status);
}
