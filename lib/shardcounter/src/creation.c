#include "creation.h"

#include "counter_keys.h"
#include "shards.h"

#include <caskit-private/clock.h>

/* No writer record is needed, since a write in doubt makes it give up. */
static bool encode_next_version(creation *self, const counter_base *base, ck_verb verb) {
    caskit__buffer_clear(&self->body);
    caskit__buffer_clear(&self->stored);
    caskit__base_encode(&self->body, base, self->stored_name);
    self->envelope.version++;
    self->envelope.body = caskit__buffer_bytes(&self->body);
    caskit__envelope_encode(&self->stored, &self->envelope, &caskit__counter_kind);
    self->write = (ck_request){.command = {.verb = verb,
                                           .key = &self->key,
                                           .value = caskit__buffer_bytes(&self->stored),
                                           .token = self->item.token}};
    return !self->body.failed && !self->stored.failed;
}

ck_request *caskit__creation_begin(creation *self, const addition *add) {
    *self = (creation){.envelope = {.origin = caskit__random(add->call->client), .born = 1},
                       .item.key = &self->key};
    counter_key(&self->key, add->counters, add->name);
    self->stored_name = name_for_base(&self->key, &add->counters->family, add->name);
    if (!encode_next_version(self, &(counter_base){.blank = true}, CK_ADD)) {
        return NULL;
    }
    self->write.next = caskit__item_request(&self->item);
    return &self->write;
}

static bool blank_has_landed(creation *self, ck_call *call) {
    caskit__item_take(call, &self->item);
    return self->item.found && caskit__bytes_equal(caskit__buffer_bytes(&self->item.value),
                                                   caskit__buffer_bytes(&self->stored));
}

static bool list_shards(creation *self, ck_call *call, counter_base *base, const shard_run *run) {
    if (run->status != CASKIT_OK || caskit__shards_any(run, run->wanted, SHARD_MISSING) ||
        !caskit__base_settle(base, run->readings, run->count) ||
        !encode_next_version(self, base, CK_CAS)) {
        return false;
    }
    caskit__execute_leaving_time(call, &self->write);
    return self->write.reply == CK_DONE;
}

bool caskit__creation_finish(creation *self, addition *add) {
    ck_call *call = add->call;
    if (!blank_has_landed(self, call)) {
        return false;
    }
    counter_base base = {.blank = true};
    shard_run run = {.base_key = &self->key,
                     .base = &base,
                     .count = shards_sought(add->counters),
                     .wanted = add->counters->options.shards,
                     .partial = true};
    caskit_error unused = {0};
    shard_set set = {.call = call, .worst = &unused, .runs = &(shard_run *){&run}, .run_count = 1};
    caskit__shards_read(&set);
    bool listed = list_shards(self, call, &base, &run);
    if (listed) {
        caskit__route_learn(add->routes, add->hash, (uint32_t)caskit__base_shards_in_use(&base), 0);
        add->route.shards = (uint32_t)caskit__shards_in_reach(&run);
        caskit__shards_activate_before(&set, caskit__addition_request(add, 0));
    }
    caskit__shards_free(&set);
    return listed;
}

void caskit__creation_free(creation *self) {
    caskit__buffer_free(&self->body);
    caskit__buffer_free(&self->stored);
    caskit__buffer_free(&self->item.value);
}
