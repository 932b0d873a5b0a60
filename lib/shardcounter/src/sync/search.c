#include "sync/search.h"

#include "chunks.h"
#include "counter_keys.h"

#include <caskit-private/spool.h>

#include <stdlib.h>

#define MAY_BE_MISSING "counters may be missing from the table until their next add"

enum {
    /* So many shards can be read with their bases in one wait. */
    BATCH_SIZE = CK_CHUNK_KEYS / 2
};

/* A shard whose key does not tell all: it hides the name, or the base may not list the shard. */
typedef struct unclear_shard {
    ck_key base;
    ck_key shard;
    size_t index;
} unclear_shard;

typedef struct search {
    syncer *step;
    const name_list *done;
    ck_spool shards;

    /* One batch. */
    listed_names found;   /* To be synced if they have no row. */
    listed_names to_sync; /* To be synced in any case. */
    size_t unclear_count;
    unclear_shard unclear[BATCH_SIZE];
    ck_item items[2 * BATCH_SIZE]; /* The base and the shard of each unclear one. */
    loaded_row rows[BATCH_SIZE];
} search;

static void spool_shard(void *context, const ck_dumped_key *dumped) {
    search *self = context;
    if (caskit__split_shard_key(&dumped->key, &self->step->counters->family, &(ck_key){0},
                                &(size_t){0})) {
        caskit__spool_put(&self->shards, dumped);
    }
}

/* False if another program has written the key or the name, and they do not belong together. */
static bool take_name(search *self, const ck_key *base, caskit_bytes name) {
    ck_key key;
    counter_key(&key, self->step->counters, name);
    if (!caskit__key_equal(&key, base)) {
        return false;
    }
    if (caskit__names_find(self->done->at, self->done->count, name) == self->done->count) {
        caskit__listed_add(&self->found, name);
    }
    return true;
}

/* Returns false if the spool had no more. */
static bool take_batch(search *self) {
    const ck_key *family = &self->step->counters->family;
    self->unclear_count = 0;
    size_t count = 0;
    ck_dumped_key dumped;
    for (; count < BATCH_SIZE && caskit__spool_take(&self->shards, &dumped); count++) {
        unclear_shard *next = &self->unclear[self->unclear_count];
        caskit__split_shard_key(&dumped.key, family, &next->base, &next->index);
        if (next->index > 0 || key_hides_name(&next->base, family)) {
            next->shard = dumped.key;
            self->unclear_count++;
        } else {
            unsigned char room[CK_MAX_KEY_SIZE];
            take_name(self, &next->base, caskit__name_in_key(&next->base, family, room));
        }
    }
    return count > 0;
}

/* A shard that has come back from an old server may lie behind the slots of a newer base. Writers
 * can add to it there, and no merge would see that. */
static void widen(search *self, caskit_bytes name, size_t shards) {
    caskit_shardcounter_total total;
    caskit_error failure = {0};
    caskit__answer(&(name_chunk){self->step->counters, &name, 1, &total},
                   &(reconcile_request){.goal = GOAL_PREPARE, .shards = shards}, &failure);
    /* The sync will refuse a counter that is damaged or too large. */
    if (has_total(&total) || total.status == CASKIT_CORRUPT_VALUE ||
        total.status == CASKIT_OVER_LIMIT) {
        caskit__listed_add(&self->to_sync, name);
    } else {
        caskit__note_status(&self->step->cache_failure, failure.status, failure.message);
    }
}

static void look_into_shard(search *self, ck_call *call, const unclear_shard *it,
                            const ck_item items[2]) {
    shard_reading reading;
    if (!items[1].found ||
        !caskit__shard_decode(&reading, caskit__buffer_bytes(&items[1].value), items[1].flags)) {
        return;
    }
    ck_value value;
    counter_base base;
    caskit_bytes name;
    if (caskit__value_open(call, &items[0], &caskit__counter_kind, &value) != CASKIT_OK ||
        !value.exists || !caskit__base_decode(&base, value.body, &name)) {
        base = (counter_base){0};
        name = (caskit_bytes){0};
    }
    const ck_key *family = &self->step->counters->family;
    unsigned char room[CK_MAX_KEY_SIZE];
    if (!key_hides_name(&it->base, family)) {
        name = caskit__name_in_key(&it->base, family, room);
    }
    if (name.data && take_name(self, &it->base, name)) {
        /* The flag remains if an earlier search has failed after it widened the base. */
        bool is_unlisted = it->index >= base.shard_count || base.lost != 0;
        if (is_unlisted && reading.state == SHARD_NUMBER && base.expires_at_ms == 0) {
            widen(self, name, it->index + 1);
        } else if (it->index > 0 && reading.value != 0) {
            /* It may have been a survivor when its row was swept, and so have been passed over. */
            caskit__listed_add(&self->to_sync, name);
        }
    } else if (reading.value != 0) {
        caskit__describe(&self->step->report.missed, CASKIT_STATE_LOST,
                         MAY_BE_MISSING ", since memcached lacks the name behind the key %s",
                         it->base.text);
    }
}

static void look_into_shards(search *self) {
    for (size_t i = 0; i < self->unclear_count; i++) {
        self->items[2 * i] = (ck_item){.key = &self->unclear[i].base};
        self->items[2 * i + 1] = (ck_item){.key = &self->unclear[i].shard};
    }
    ck_call call;
    caskit__call_begin(&call, self->step->counters->client);
    caskit_status status = caskit__read(&call, self->items, 2 * self->unclear_count);
    caskit__note_status(&self->step->cache_failure, status, call.error.message);
    for (size_t i = 0; i < self->unclear_count && self->step->cache_failure.status == CASKIT_OK;
         i++) {
        look_into_shard(self, &call, &self->unclear[i], &self->items[2 * i]);
    }
    caskit__items_free(self->items, 2 * self->unclear_count);
    caskit__call_end(&call, status, NULL);
}

static caskit_status drop_those_with_rows(search *self, name_list *names, caskit_error *error) {
    if (names->count == 0) {
        return CASKIT_OK;
    }
    CK_TRY(
        caskit__database_load(&self->step->database, names->at, names->count, self->rows, error));
    size_t kept = 0;
    for (size_t i = 0; i < names->count; i++) {
        if (!self->rows[i].row.exists) {
            names->at[kept++] = names->at[i];
        }
    }
    names->count = kept;
    return CASKIT_OK;
}

static caskit_status sync_batch(search *self, caskit_error *error) {
    if (self->unclear_count > 0) {
        look_into_shards(self);
    }
    CK_TRY(caskit__listed_finish(&self->to_sync, error));
    CK_TRY(caskit__listed_finish(&self->found, error));
    caskit__names_make_distinct(&self->to_sync.names);
    caskit__names_make_distinct(&self->found.names);
    CK_TRY(caskit__sync_names(self->step, &self->to_sync.names, NAMED_BY_KEYS, error));
    if (self->step->database.only_updates) {
        return CASKIT_OK;
    }
    CK_TRY(drop_those_with_rows(self, &self->found.names, error));
    return caskit__sync_names(self->step, &self->found.names, NAMED_BY_KEYS, error);
}

static caskit_status search_server(search *self, size_t server, caskit_error *error) {
    syncer *step = self->step;
    ck_key_dump dump = {.server = server,
                        .prefix = &step->counters->family,
                        .on_key = spool_shard,
                        .context = self};
    ck_call call;
    caskit__call_begin(&call, step->counters->client);
    caskit_error failure;
    if (caskit__call_end(&call, caskit__dump_keys(&call, &dump), &failure) != CASKIT_OK) {
        if (dump.is_unsupported) {
            caskit__describe(&step->report.missed, CASKIT_STATE_LOST,
                             MAY_BE_MISSING ", since a server cannot be searched: %s",
                             failure.message);
        } else {
            caskit__note_status(&step->cache_failure, failure.status, failure.message);
        }
        return CASKIT_OK;
    }
    caskit__spool_rewind(&self->shards);
    while (self->step->cache_failure.status == CASKIT_OK && take_batch(self)) {
        caskit_status status = sync_batch(self, error);
        caskit__listed_free(&self->found);
        caskit__listed_free(&self->to_sync);
        CK_TRY(status);
    }
    return caskit__spool_status(&self->shards, error);
}

caskit_status caskit__search_servers(syncer *step, const name_list *done, caskit_error *error) {
    search *self = calloc(1, sizeof *self);
    if (!self) {
        return CK_NO_MEMORY(error);
    }
    self->step = step;
    self->done = done;
    ck_members members = caskit__members(step->counters->client);
    caskit_status status = CASKIT_OK;
    for (size_t i = 0; i < members.count && status == CASKIT_OK; i++) {
        status = search_server(self, members.servers[i], error);
        caskit__spool_free(&self->shards);
        self->shards = (ck_spool){0};
    }
    /* A change of the cluster may have moved keys from a later server to an earlier one. */
    step->unsettled |= members.servers != caskit__members(step->counters->client).servers;
    free(self);
    return status;
}
