#include "shards.h"

#include "counter_keys.h"
#include "statuses.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

#include <stdlib.h>

static void fail_run(shard_set *set, shard_run *run, caskit_status status) {
    run->status = status;
    caskit__note_status(set->worst, status, set->call->error.message);
}

/* One block, since several would go back to the system after each call, and fault in again. */
static bool allocate(shard_set *set) {
    for (size_t r = 0; r < set->run_count; r++) {
        set->runs[r]->first = set->size;
        set->size += set->runs[r]->count;
    }
    size_t bytes_each =
        sizeof(ck_item) + sizeof(shard_write) + sizeof(shard_reading) + sizeof(ck_key);
    set->items = malloc(set->size * bytes_each);
    if (!set->items) {
        return false;
    }
    set->writes = (shard_write *)(set->items + set->size);
    set->readings = (shard_reading *)(set->writes + set->size);
    set->keys = (ck_key *)(set->readings + set->size);
    return true;
}

static void lay_out(shard_set *set, shard_run *run) {
    run->readings = &set->readings[run->first];
    for (size_t i = 0; i < run->count; i++) {
        size_t at = run->first + i;
        shard_key(&set->keys[at], run->base_key, i);
        set->items[at] = (ck_item){.key = &set->keys[at]};
        set->readings[at] = (shard_reading){0};
    }
}

/* A stale shard must be replaced now, since a settled base forgets its mark. */
static bool can_do_without(const shard_run *run, size_t index, caskit_status status) {
    bool may_be_stale = run->base->blank && run->base->slots[index].mark != 0;
    return status == CASKIT_UNAVAILABLE && run->partial && index > 0 && !may_be_stale;
}

static caskit_status take_reading(ck_call *call, shard_run *run, size_t index,
                                  const ck_item *item) {
    shard_reading *reading = &run->readings[index];
    *reading = (shard_reading){SHARD_MISSING, 0, 0};
    if (can_do_without(run, index, item->status)) {
        const base_slot *slot = &run->base->slots[index];
        *reading = (shard_reading){SHARD_UNREAD, slot->mark, slot->reading};
        return CASKIT_OK;
    }
    if (item->status != CASKIT_OK || !item->found) {
        return item->status;
    }
    if (!caskit__shard_decode(reading, caskit__buffer_bytes(&item->value), item->flags)) {
        return caskit__key_fault(call, item->key, CASKIT_CORRUPT_VALUE, FOREIGN_SHARD);
    }
    if (run->base->blank && run->base->slots[index].mark == reading->mark) {
        *reading = (shard_reading){SHARD_STALE, 0, 0};
    }
    return llabs(reading->value) > SHARD_READ_LIMIT
               ? caskit__key_fault(call, item->key, CASKIT_OVER_LIMIT, FULL_SHARD)
               : CASKIT_OK;
}

/* Whether a write landed, lost to a rival or lost its reply, the read that follows tells what is
 * so. */
static void note_write(void *set, const ck_request *request, caskit_status status) {
    const shard_write *write = (const shard_write *)request;
    if (status != CASKIT_OK && status != CASKIT_OUTCOME_UNKNOWN && request->reply != CK_POSTPONED &&
        !can_do_without(write->run, write->index, status)) {
        fail_run(set, write->run, status);
    }
}

static void take_readings(shard_set *set) {
    set->due = (ck_request_list){0};
    set->write_count = 0;
    for (size_t r = 0; r < set->run_count; r++) {
        shard_run *run = set->runs[r];
        for (size_t i = 0; i < run->count && run->status == CASKIT_OK; i++) {
            caskit_status status = take_reading(set->call, run, i, &set->items[run->first + i]);
            if (status != CASKIT_OK) {
                fail_run(set, run, status);
            }
        }
    }
}

/* One wait for the writes that are due, and for a read of each shard that they go to. */
static void write_and_read_back(shard_set *set) {
    if (set->write_count == 0) {
        return;
    }
    shard_write *end = set->writes + set->write_count;
    for (shard_write *write = set->writes; write < end; write++) {
        ck_list_add(&set->due, caskit__item_request(write->item));
    }
    caskit__execute_many(set->call, set->due.first);
    for (shard_write *write = set->writes; write < end; write++) {
        note_write(set, &write->request,
                   caskit__request_status(set->call, &write->request, &set->call->error));
        caskit__item_take(set->call, write->item);
    }
    take_readings(set);
}

/* The write goes out with the next read. The value is a placeholder, unless the caller sets
 * another. */
static shard_write *write_shard(shard_set *set, shard_run *run, size_t index, uint32_t mark) {
    ck_item *item = &set->items[run->first + index];
    ck_command command = {
        .verb = item->found ? CK_CAS : CK_ADD,
        .key = item->key,
        .value = caskit__shard_placeholder(),
        .flags = mark,
        .ttl_ms = run->ttl_ms,
        .token = item->token,
    };
    shard_write *write = &set->writes[set->write_count++];
    *write = (shard_write){.request.command = command, .run = run, .index = index, .item = item};
    ck_list_add(&set->due, &write->request);
    return write;
}

/* Neither 0 nor that of the shard which it replaces. */
static uint32_t new_mark(const caskit_client *client, uint32_t old_mark) {
    uint32_t mark = (uint32_t)caskit__random(client);
    while (mark == 0 || mark == old_mark) {
        mark++;
    }
    return mark;
}

static void add_placeholders(shard_set *set, shard_run *run) {
    for (size_t i = 0; run->wanted > 0 && i < run->count && run->status == CASKIT_OK; i++) {
        shard_state state = run->readings[i].state;
        if (state == SHARD_STALE || (state == SHARD_MISSING && i < run->wanted)) {
            write_shard(set, run, i, new_mark(set->call->client, run->base->slots[i].mark));
        }
    }
}

/* A silent server must not take the time that is needed to go on without it. */
static void read_first(shard_set *set) {
    ck_call *call = set->call;
    if (set->runs[0]->partial && caskit__members(call->client).count > 1) {
        caskit__call_set_aside(call, caskit__call_left_us(call) / 2);
    }
    caskit__write_and_read(call, set->due.first, note_write, set, set->items, set->size);
    caskit__call_take_back(call);
    take_readings(set);
}

void caskit__shards_read(shard_set *set) {
    if (set->run_count == 0) {
        return;
    }
    bool allocated = allocate(set);
    for (size_t r = 0; r < set->run_count; r++) {
        shard_run *run = set->runs[r];
        if (!allocated) {
            fail_run(set, run, CK_NO_MEMORY(&set->call->error));
            continue;
        }
        lay_out(set, run);
        /* A new counter is unlikely to have shards, and this saves it a wait. */
        if (run->base->blank) {
            add_placeholders(set, run);
        }
    }
    if (allocated) {
        read_first(set);
        for (size_t r = 0; r < set->run_count; r++) {
            add_placeholders(set, set->runs[r]);
        }
        write_and_read_back(set);
    }
}

/* Beside an `incr`, memcached can give the old number with the new token, and a rewrite would then
 * erase that add. A later read has the number that the token stands for. */
static bool reads_the_same_again(ck_call *call, const ck_item *item) {
    ck_item again = {.key = item->key};
    bool is_same =
        caskit__read(call, &again, 1) == CASKIT_OK && again.found &&
        again.token.cas == item->token.cas &&
        caskit__bytes_equal(caskit__buffer_bytes(&again.value), caskit__buffer_bytes(&item->value));
    caskit__items_free(&again, 1);
    return is_same;
}

/* memcached's extstore moves cold values to flash, where `incr` takes them for no number. A `cas`
 * brings such a shard back, and fails if an add has come first. */
void caskit__shards_activate(shard_set *set) {
    for (size_t r = 0; r < set->run_count; r++) {
        shard_run *run = set->runs[r];
        for (size_t i = 0; i < run->count && run->status == CASKIT_OK; i++) {
            const shard_reading *reading = &run->readings[i];
            if (reading->state == SHARD_PLACEHOLDER ||
                (reading->state == SHARD_NUMBER && run->rewrites &&
                 reads_the_same_again(set->call, &set->items[run->first + i]))) {
                shard_write *write = write_shard(set, run, i, reading->mark);
                write->request.command.value = caskit__shard_encode(reading->value, write->digits);
            }
        }
    }
    write_and_read_back(set);
}

void caskit__shards_remove(shard_set *set) {
    for (size_t r = 0; r < set->run_count; r++) {
        shard_run *run = set->runs[r];
        for (size_t i = 0; i < run->count; i++) {
            if (run->readings[i].state != SHARD_MISSING) {
                shard_write *write = write_shard(set, run, i, 0);
                write->request.command = ck_removal(write->item->key, write->item->token);
            }
        }
    }
    write_and_read_back(set);
}

void caskit__shards_free(shard_set *set) {
    caskit__items_free(set->items, set->items ? set->size : 0);
    free(set->items);
}

size_t caskit__shards_in_reach(const shard_run *run) {
    size_t in_use = caskit__base_shards_in_use(run->base);
    size_t count = 1;
    while (count < in_use && run->readings[count].state != SHARD_UNREAD) {
        count++;
    }
    return count;
}

bool caskit__shards_any(const shard_run *run, size_t count, shard_state state) {
    for (size_t i = 0; i < count; i++) {
        if (run->readings[i].state == state) {
            return true;
        }
    }
    return false;
}
