#include "header_copies.h"

#include <caskit-private/checks.h>
#include <caskit-private/envelope.h>

#include <stdlib.h>

enum {
    MOST_HOMES = 2
};

typedef struct slot_list {
    size_t count;
    header_copy slots[COPY_SLOTS];
    ck_key keys[COPY_SLOTS];
    ck_item items[COPY_SLOTS];
} slot_list;

/* The servers of the homes that one size has so far. */
typedef struct size_homes {
    size_t count;
    size_t servers[MOST_HOMES];
} size_homes;

/* Gives the server's next slot to the smallest size that lacks a home and has none there. Returns
 * the layers of that size, or 0. */
static size_t assign_home(size_homes *sizes, size_t server) {
    for (size_t i = 0; i < GROWING_LAYERS; i++) {
        size_homes *homes = &sizes[i];
        if (homes->count == 0 || (homes->count < MOST_HOMES && homes->servers[0] != server)) {
            homes->servers[homes->count++] = server;
            return i + 1;
        }
    }
    return 0;
}

static void choose_slots(slot_list *list, const caskit_bloom *filter, copies_scope scope,
                         size_t skipped) {
    size_t avoided = caskit__members(filter->client).count > MOST_HOMES
                         ? caskit__server_of(filter->client, &filter->key)
                         : NO_SERVER;
    unsigned kept_sizes = atomic_load(&filter->grown_sizes) | 1U << 1;
    size_homes sizes[GROWING_LAYERS] = {0};
    for (uint32_t slot = scope == ALL_SLOTS ? 0 : FIRST_PADDED_SLOT; slot < COPY_SLOTS; slot++) {
        ck_key *key = &list->keys[list->count];
        caskit__page_key(key, filter, 0, slot);
        size_t server = caskit__server_of(filter->client, key);
        size_t layers =
            slot >= FIRST_PADDED_SLOT && server != avoided ? assign_home(sizes, server) : 0;
        layers = kept_sizes >> layers & 1 ? layers : 0;
        if ((layers > 0 || scope == ALL_SLOTS) && server != skipped) {
            list->slots[list->count] = (header_copy){.slot = slot, .home_layers = layers};
            list->items[list->count++] = (ck_item){.key = key};
        }
    }
}

static const ck_kind *kind_in(uint32_t slot) {
    return slot < FIRST_PADDED_SLOT ? &caskit__bloom_header_kind : &caskit__bloom_copy_kind;
}

static bool decode_copy(header_copy *copy, caskit_bytes body) {
    return copy->slot < FIRST_PADDED_SLOT ? caskit__header_decode(&copy->header, body)
                                          : caskit__header_copy_decode(&copy->header, body);
}

static caskit_status open_copy(ck_call *call, const ck_item *item, header_copy *copy) {
    ck_value value;
    CK_TRY(caskit__value_open(call, item, kind_in(copy->slot), &value));
    copy->size = value.body.size;
    if (value.exists && !decode_copy(copy, value.body)) {
        return CK_FAIL(&call->error, CASKIT_CORRUPT_VALUE,
                       "key %s: a copy of the filter's header is damaged", item->key->text);
    }
    return CASKIT_OK;
}

caskit_status caskit__copies_read(ck_call *call, const caskit_bloom *filter, copies_scope scope,
                                  size_t skipped, header_copies *copies) {
    copies->count = copies->named_count = 0;
    slot_list *list = malloc(sizeof *list);
    if (!list) {
        return CK_NO_MEMORY(&call->error);
    }
    list->count = 0;
    choose_slots(list, filter, scope, skipped);
    caskit_error failure = {0};
    ck_keep_first(&failure, caskit__read(call, list->items, list->count), call->error.message);
    for (size_t i = 0; i < list->count; i++) {
        header_copy *copy = &list->slots[i];
        caskit_status status = open_copy(call, &list->items[i], copy);
        uint64_t incarnation = copy->header.incarnation;
        if (status == CASKIT_OK && (copy->home_layers || incarnation)) {
            copies->slots[copies->count++] = *copy;
        }
        if (status == CASKIT_OK && incarnation && !caskit__copies_name(copies, incarnation)) {
            copies->named[copies->named_count++] = copy->header;
        }
        ck_keep_first(&failure, status, call->error.message);
        caskit__buffer_free(&list->items[i].value);
    }
    free(list);
    return ck_pass_on(&failure, &call->error);
}

bool caskit__copies_name(const header_copies *copies, uint64_t incarnation) {
    for (size_t i = 0; i < copies->named_count; i++) {
        if (copies->named[i].incarnation == incarnation) {
            return true;
        }
    }
    return false;
}

typedef struct replacement {
    const header_copy *expected;
    uint64_t wanted; /* The incarnation. */
    ck_buffer body;
} replacement;

static caskit_status replace_step(void *context, ck_step *step, caskit_error *error) {
    const replacement *change = context;
    header_copy stored = {.slot = change->expected->slot};
    if (step->current.exists && !decode_copy(&stored, step->current.body)) {
        return CK_FAIL(error, CASKIT_CORRUPT_VALUE, "a copy of the filter's header is damaged");
    }
    uint64_t named = stored.header.incarnation;
    if (named == change->wanted && (!named || step->current.body.size == change->body.size)) {
        return CASKIT_OK;
    }
    if (named && named != change->wanted && named != change->expected->header.incarnation) {
        return CK_FAIL(error, CASKIT_CONTENTION, "others keep changing the header's copies");
    }
    step->action = change->wanted ? CK_WRITE : CK_ERASE;
    caskit__buffer_append(step->out, change->body.data, change->body.size);
    return CASKIT_OK;
}

/* A body that makes the home's item as large as the filter's first page would be with its layers.
 */
static caskit_status encode_for_home(ck_buffer *body, const caskit_bloom *filter,
                                     const header_copy *home, caskit_error *error) {
    ck_key key;
    caskit__page_key(&key, filter, 0, home->slot);
    size_t size;
    CK_TRY(caskit__page_item_size(filter, home->home_layers, &size, error));
    bloom_header own = header_of(filter);
    caskit__header_copy_encode(body, &own,
                               size - key.size - CK_STEADY_ENVELOPE_SIZE(CK_MAX_WRITERS));
    return body->failed ? CK_NO_MEMORY(error) : CASKIT_OK;
}

/* A change of servers can make a slot the home of another size. */
bool caskit__copy_is_current(const caskit_bloom *filter, const header_copy *copy) {
    if (copy->header.incarnation != filter->incarnation || !copy->home_layers) {
        return copy->header.incarnation == filter->incarnation;
    }
    ck_buffer body = {0};
    bool fits = encode_for_home(&body, filter, copy, NULL) == CASKIT_OK && body.size == copy->size;
    caskit__buffer_free(&body);
    return fits;
}

caskit_status caskit__copies_replace(ck_call *call, const caskit_bloom *filter,
                                     const header_copy *copy, uint64_t wanted) {
    ck_key key;
    caskit__page_key(&key, filter, 0, copy->slot);
    replacement change = {.expected = copy, .wanted = wanted};
    caskit_status status =
        wanted ? encode_for_home(&change.body, filter, copy, &call->error) : CASKIT_OK;
    ck_update update = {.kind = kind_in(copy->slot),
                        .step = replace_step,
                        .context = &change,
                        .repeatable = true,
                        .unshared = true};
    if (status == CASKIT_OK) {
        status = caskit__update(call, &key, &update);
    }
    caskit__buffer_free(&change.body);
    return status;
}
