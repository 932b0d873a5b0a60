#include "creation.h"

#include "base.h"
#include "counter_keys.h"

#include <caskit-private/clock.h>
#include <caskit-private/envelope.h>

#include <stdlib.h>

typedef struct new_key {
    ck_key key;
    ck_item item;
    ck_request write;
} new_key;

typedef struct creation {
    addition *add;
    size_t wanted;
    size_t sought;
    uint32_t mark;
    /* The base and the only shard are on one server, which takes them in order. So the shard can
     * become a number in the wait that lists it. */
    bool in_order;
    ck_envelope envelope;
    ck_buffer body;
    ck_buffer stored;
    char zero[SHARD_DIGITS_SIZE];
    new_key base;
    new_key shards[];
} creation;

/* With no slots the base is blank. No writer record is needed, since a write in doubt makes it give
 * up. */
static bool write_base(creation *self, size_t slots, ck_request_list *batch) {
    counter_base base = {.blank = slots == 0,
                         .own_mark = slots == 0 && self->in_order ? self->mark : 0,
                         .shard_count = slots};
    for (size_t i = 0; i < self->wanted; i++) {
        base.slots[i].mark = self->mark;
    }
    caskit__buffer_clear(&self->body);
    caskit__buffer_clear(&self->stored);
    caskit__base_encode(
        &self->body, &base,
        name_for_base(&self->base.key, &self->add->counters->family, self->add->name));
    self->envelope.version++;
    self->envelope.body = caskit__buffer_bytes(&self->body);
    caskit__envelope_encode(&self->stored, &self->envelope, &caskit__counter_kind);
    if (self->body.failed || self->stored.failed) {
        return false;
    }
    self->base.write = (ck_request){.command = {.verb = slots == 0 ? CK_ADD : CK_CAS,
                                                .key = &self->base.key,
                                                .value = caskit__buffer_bytes(&self->stored),
                                                .token = self->base.item.token}};
    ck_list_add(batch, &self->base.write);
    return true;
}

static void write_shards(creation *self, ck_verb verb, caskit_bytes value, ck_request_list *batch) {
    for (new_key *each = self->shards; each < self->shards + self->wanted; each++) {
        each->write = (ck_request){.command = {.verb = verb,
                                               .key = &each->key,
                                               .value = value,
                                               .flags = self->mark,
                                               .token = each->item.token}};
        ck_list_add(batch, &each->write);
    }
}

static void read_keys(creation *self, size_t first_shard, size_t end, ck_request_list *batch) {
    ck_list_add(batch, caskit__item_request(&self->base.item));
    for (size_t i = first_shard; i < end; i++) {
        ck_list_add(batch, caskit__item_request(&self->shards[i].item));
    }
}

/* Whether the read behind a write shows just what was written. */
static bool has_landed(const creation *self, new_key *it) {
    caskit__item_take(self->add->call, &it->item);
    return it->item.found && it->item.flags == it->write.command.flags &&
           caskit__bytes_equal(caskit__buffer_bytes(&it->item.value), it->write.command.value);
}

static bool lay_foundation(creation *self, bool tries_add) {
    ck_request_list batch = {0};
    if (tries_add) {
        ck_list_add(&batch, caskit__addition_request(self->add, 0));
    }
    bool begun = write_base(self, 0, &batch);
    if (begun) {
        write_shards(self, CK_ADD, caskit__shard_placeholder(), &batch);
        read_keys(self, 0, self->wanted, &batch);
    }
    if (tries_add) {
        caskit__execute_heralded(self->add->call, self->add->herald, batch);
    } else if (begun) {
        caskit__execute_leaving_time(self->add->call, batch.first);
    }
    bool laid = begun && self->add->request.reply == CK_MISSING && has_landed(self, &self->base);
    for (size_t i = 0; i < self->wanted && laid; i++) {
        laid = has_landed(self, &self->shards[i]);
    }
    return laid;
}

/* If a shard stays a placeholder, the add changes nothing. */
static void activate_and_add(creation *self, ck_request_list *batch) {
    write_shards(self, CK_CAS, caskit__shard_encode(0, self->zero), batch);
    self->add->route.shards = (uint32_t)self->wanted;
    ck_list_add(batch, caskit__addition_request(self->add, 0));
}

/* Survivors count only if they are sought after the base exists. So the base that lists the shards
 * keeps a slot for each other key, until the search in the same wait has found nothing there. */
static bool list_and_add(creation *self) {
    ck_call *call = self->add->call;
    ck_request_list batch = {0};
    if (!write_base(self, self->sought, &batch)) {
        return false;
    }
    if (self->in_order) {
        activate_and_add(self, &batch);
    }
    read_keys(self, self->wanted, self->sought, &batch);
    caskit__execute_leaving_time(call, batch.first);
    bool listed = self->base.write.reply == CK_DONE;
    bool searched = self->wanted < self->sought && has_landed(self, &self->base);
    for (size_t i = self->wanted; i < self->sought; i++) {
        searched &= self->shards[i].item.request.reply == CK_MISSING;
    }
    batch = (ck_request_list){0};
    if (searched && write_base(self, self->wanted, &batch) && self->in_order) {
        caskit__send_unawaited(call, batch.first);
    } else if (listed && !self->in_order) {
        activate_and_add(self, &batch);
        caskit__execute_many(call, batch.first);
    }
    return listed;
}

static void name_keys(creation *self) {
    const addition *add = self->add;
    self->base = (new_key){.item.key = &self->base.key};
    counter_key(&self->base.key, add->counters, add->name);
    for (size_t i = 0; i < self->sought; i++) {
        new_key *each = &self->shards[i];
        shard_key(&each->key, &self->base.key, i);
        each->item = (ck_item){.key = &each->key};
    }
}

bool caskit__create(addition *add, bool tries_add) {
    caskit_client *client = add->call->client;
    size_t sought = shards_sought(add->counters);
    creation *self = malloc(sizeof *self + sought * sizeof *self->shards);
    if (!self) {
        if (tries_add) {
            (void)caskit__addition_send(add, 0);
        }
        return false;
    }
    *self = (creation){.add = add,
                       .wanted = add->counters->options.shards,
                       .sought = sought,
                       .envelope = {.origin = caskit__random(client), .born = 1}};
    self->mark = (uint32_t)caskit__random(client) | 1;
    name_keys(self);
    self->in_order = self->wanted == 1 && caskit__server_of(client, &self->base.key) ==
                                              caskit__server_of(client, &self->shards[0].key);
    bool made = lay_foundation(self, tries_add) && list_and_add(self);
    if (made) {
        caskit__route_learn(add->routes, add->hash, (uint32_t)self->wanted, 0);
    }
    for (size_t i = 0; i < sought; i++) {
        caskit__buffer_free(&self->shards[i].item.value);
    }
    caskit__buffer_free(&self->base.item.value);
    caskit__buffer_free(&self->body);
    caskit__buffer_free(&self->stored);
    free(self);
    return made;
}
