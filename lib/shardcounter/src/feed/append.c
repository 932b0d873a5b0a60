#include "feed/append.h"

#include "feed/format.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

enum {
    /* All writers move on to the next key this often. Each `append` changes a key's token, so only
     * a key that is left alone can be trimmed. */
    TURN_MS = 256,
    SECOND_MS = 1000,
    MINUTE_MS = 60000,
    MAX_ATTEMPTS = 4,
    /* A server may allow items that are too large for a client to read. So a key's size is checked
     * once in about this many appended bytes. */
    BYTES_PER_SIZE_CHECK = 256 * 1024,
    /* Such a server goes on taking appends to a key that cannot be compacted. Past this size the
     * key is deleted, long before it would become unreadable. */
    OVERGROWN_SIZE = 2 * MAX_FEED_SIZE,
    ALL_KEYS = (1 << FEED_KEYS) - 1,
};

typedef struct feed_append {
    ck_call *call;
    feed_keys *keys;
    caskit_bytes notice;
    bool may_compact;
    ck_key key;
    ck_item item;
    ck_buffer value;
    ck_answer answer;
} feed_append;

void caskit__feed_key(ck_key *key, const feed_keys *keys, size_t index) {
    *key = keys->family;
    caskit__key_add_number(key, index);
}

static caskit_status execute(feed_append *self, ck_verb verb, caskit_bytes value) {
    ck_command command = {
        .verb = verb, .key = &self->key, .value = value, .token = self->item.token};
    return caskit__execute(self->call, &command, &self->answer);
}

/* Stores the value that has been begun, with the notice at its end. */
static caskit_status store(feed_append *self, ck_verb verb) {
    caskit__buffer_append(&self->value, self->notice.data, self->notice.size);
    return self->value.failed ? CK_NO_MEMORY(&self->call->error)
                              : execute(self, verb, caskit__buffer_bytes(&self->value));
}

static caskit_status store_anew(feed_append *self, ck_verb verb) {
    caskit__buffer_clear(&self->value);
    feed_value empty = {.origin = caskit__random(self->call->client), .notices = {"", 0}};
    caskit__feed_encode(&self->value, &empty);
    return store(self, verb);
}

static caskit_status fail_as_full(feed_append *self) {
    return CK_FAIL(&self->call->error, CASKIT_SERVER_FULL, "key %s has no room", self->key.text);
}

/* memcached's extstore moves cold values to flash, where they take no `append` although they have
 * room. A `cas` brings one back. */
static caskit_status rewrite(feed_append *self) {
    caskit__buffer_clear(&self->value);
    caskit__buffer_append(&self->value, self->item.value.data, self->item.value.size);
    caskit_status status = store(self, CK_CAS);
    self->may_compact = status == CASKIT_OK;
    return status;
}

/* For a key that has been read. A compaction that frees little would only be needed again. */
static caskit_status make_room(feed_append *self) {
    feed_value feed;
    if (!self->item.found || !caskit__feed_decode(&feed, caskit__buffer_bytes(&self->item.value))) {
        return store_anew(self, self->item.found ? CK_CAS : CK_ADD);
    }
    caskit__buffer_clear(&self->value);
    caskit__feed_compact(&self->value, &feed);
    size_t size = self->item.value.size + self->notice.size;
    if (self->value.size + self->notice.size <= CK_MIN(size, MAX_FEED_SIZE) / 4 * 3) {
        return store(self, CK_CAS);
    }
    if (size <= MAX_FEED_SIZE) {
        return rewrite(self);
    }
    self->may_compact = false;
    return fail_as_full(self);
}

static bool draws_size_check(const caskit_client *client, size_t size) {
    return caskit__random(client) % BYTES_PER_SIZE_CHECK < size;
}

/* `append` has one answer for a missing key, a full key and a full server. The answer is CK_DONE if
 * the notice has landed. */
static caskit_status try_once(feed_append *self, uint64_t attempt) {
    ck_call *call = self->call;
    if (atomic_exchange(&self->keys->size_check_is_due, false) ||
        draws_size_check(call->client, self->notice.size)) {
        CK_TRY(caskit__read(call, &self->item, 1));
        if (self->item.value.size > OVERGROWN_SIZE) {
            CK_TRY(execute(self, CK_DELETE, (caskit_bytes){"", 0}));
        } else if (self->item.value.size > MAX_FEED_SIZE) {
            return make_room(self);
        }
    }
    CK_TRY(execute(self, CK_APPEND, self->notice));
    if (self->answer.reply == CK_DONE) {
        return CASKIT_OK;
    }
    if (attempt == 0) {
        return store_anew(self, CK_ADD);
    }
    if (!self->may_compact) {
        return fail_as_full(self);
    }
    CK_TRY(caskit__read(call, &self->item, 1));
    return make_room(self);
}

static caskit_status append_to_key(feed_append *self) {
    for (uint64_t attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        CK_TRY(try_once(self, attempt));
        if (self->answer.reply == CK_DONE) {
            self->may_compact = true;
            return CASKIT_OK;
        }
    }
    return CK_FAIL(&self->call->error, CASKIT_CONTENTION, "key %s keeps changing", self->key.text);
}

/* The last resort. A syncer that finds the key gone, or with another origin, sweeps its table. */
static caskit_status drop_notices(feed_append *self) {
    CK_TRY(execute(self, CK_DELETE, (caskit_bytes){"", 0}));
    return append_to_key(self);
}

/* The bits that were stored in this period. */
static uint64_t recall(const _Atomic uint64_t *memory, uint64_t period) {
    uint64_t known = atomic_load_explicit(memory, memory_order_relaxed);
    return known >> FEED_KEYS == period ? known & ALL_KEYS : 0;
}

static void remember(_Atomic uint64_t *memory, uint64_t period, size_t index, bool bit) {
    uint64_t known = recall(memory, period);
    if ((known >> index & 1) != bit) {
        atomic_store_explicit(memory, period << FEED_KEYS | (known ^ UINT64_C(1) << index),
                              memory_order_relaxed);
    }
}

static bool is_full(caskit_status status) {
    return status == CASKIT_SERVER_FULL || status == CASKIT_OVER_LIMIT;
}

static caskit_status try_key(feed_append *self, uint64_t now_ms, size_t index,
                             caskit_status (*method)(feed_append *)) {
    feed_keys *keys = self->keys;
    caskit__feed_key(&self->key, keys, index);
    self->may_compact = !(recall(&keys->uncompactable, now_ms / MINUTE_MS) >> index & 1);
    caskit_status status = method(self);
    remember(&keys->uncompactable, now_ms / MINUTE_MS, index, !self->may_compact);
    remember(&keys->full, now_ms / SECOND_MS, index, is_full(status));
    return status;
}

static caskit_status append_to_any_key(feed_append *self, feed_keys *keys) {
    uint64_t now_ms = (uint64_t)caskit__wall_ms(self->call->client);
    uint64_t full = recall(&keys->full, now_ms / SECOND_MS);
    caskit_status status = CASKIT_SERVER_FULL;
    for (size_t i = 0; i < FEED_KEYS && status != CASKIT_OK; i++) {
        size_t index = (now_ms / TURN_MS + i) % FEED_KEYS;
        if (!(full >> index & 1)) {
            status = try_key(self, now_ms, index, append_to_key);
            full |= (uint64_t)is_full(status) << index;
        }
    }
    return status == CASKIT_OK || full == 0
               ? status
               : try_key(self, now_ms, (size_t)__builtin_ctzll(full), drop_notices);
}

size_t caskit__feed_key_near(ck_key *key, feed_keys *keys, const caskit_client *client,
                             const ck_key *added) {
    uint64_t now_ms = (uint64_t)caskit__wall_ms(client);
    uint64_t full = recall(&keys->full, now_ms / SECOND_MS);
    size_t server = caskit__server_of(client, added);
    size_t other = FEED_KEYS;
    /* The key whose turn has just ended is left out. Otherwise a server's only key would never be
     * still, and never be trimmed. */
    for (size_t i = 0; i < FEED_KEYS - 1; i++) {
        size_t index = (now_ms / TURN_MS + i) % FEED_KEYS;
        caskit__feed_key(key, keys, index);
        if (full >> index & 1) {
            continue;
        }
        if (caskit__server_of(client, key) == server) {
            return index;
        }
        other = other == FEED_KEYS && !caskit__key_is_down(client, key) ? index : other;
    }
    other = other == FEED_KEYS ? now_ms / TURN_MS % FEED_KEYS : other;
    caskit__feed_key(key, keys, other);
    return other;
}

bool caskit__feed_takes_plain_append(feed_keys *keys, const caskit_client *client, size_t size) {
    bool checks = draws_size_check(client, size);
    if (checks) {
        atomic_store(&keys->size_check_is_due, true);
    }
    return !checks && size <= NOTICE_SIZE;
}

caskit_status caskit__feed_append(feed_keys *keys, ck_call *call, caskit_bytes notice) {
    feed_append self = {.call = call, .keys = keys, .notice = notice, .item.key = &self.key};
    caskit_status status = append_to_any_key(&self, keys);
    caskit__buffer_free(&self.item.value);
    caskit__buffer_free(&self.value);
    return status;
}
