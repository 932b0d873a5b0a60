/* Finds a limiter's subjects by the key dump, and keeps the heaviest. */
#include "limiter.h"
#include "summary.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/spool.h>
#include <caskit-private/task.h>

#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_TOP = 20,
    /* A value can have tens of kilobytes. */
    BATCH_SIZE = 100,
};

typedef struct listing {
    const caskit_ratelimit *limiter;
    caskit_ratelimit_list_options options;
    caskit_ratelimit_totals totals;
    ck_call call;
    ck_spool keys;
    size_t server; /* The one whose keys are being listed. */
    ck_key batch[BATCH_SIZE];
    ck_item items[BATCH_SIZE];

    caskit_ratelimit_usage_fn on_usage;
    void *context;
    /* Room for twice `top`, whose lighter half is dropped when it is full. It owns the subjects. */
    size_t count;
    caskit_ratelimit_usage kept[];
} listing;

static int heavier_first(const void *left, const void *right) {
    const caskit_ratelimit_usage *a = left, *b = right;
    if (a->used != b->used) {
        return a->used > b->used ? -1 : 1;
    }
    int order = memcmp(a->subject.data, b->subject.data, CK_MIN(a->subject.size, b->subject.size));
    return order != 0 ? order
                      : (a->subject.size > b->subject.size) - (a->subject.size < b->subject.size);
}

static void keep_only(listing *self, size_t count) {
    qsort(self->kept, self->count, sizeof self->kept[0], heavier_first);
    for (; self->count > count; self->count--) {
        free((void *)self->kept[self->count - 1].subject.data);
    }
}

static caskit_status keep(listing *self, const ck_key *key, caskit_ratelimit_usage usage) {
    const ck_key *family = &self->limiter->family;
    unsigned char room[CK_MAX_KEY_SIZE];
    caskit_bytes name =
        usage.subject.size > 0 ? usage.subject : caskit__name_in_key(key, family, room);
    void *copy = malloc(name.size + 1);
    if (!copy) {
        return CK_NO_MEMORY(&self->call.error);
    }
    ck_key named;
    usage.partial = caskit__key_member(&named, family, name, "subject", NULL) != CASKIT_OK ||
                    !caskit__key_equal(&named, key);
    usage.subject = (caskit_bytes){memcpy(copy, name.data, name.size), name.size};
    self->kept[self->count++] = usage;
    if (self->count == 2 * self->options.top) {
        keep_only(self, self->options.top);
    }
    return CASKIT_OK;
}

static caskit_status take_value(listing *self, const ck_item *item, int64_t now_ms) {
    caskit_ratelimit_usage usage;
    if (caskit__limit_summarize(&usage, caskit__buffer_bytes(&item->value), now_ms, NULL) !=
        CASKIT_OK) {
        self->totals.unreadable++;
        return CASKIT_OK;
    }
    bool is_refused = usage.retry_after_ms > 0;
    bool is_active = is_refused || usage.used > 0;
    self->totals.subjects += is_active;
    self->totals.refused += is_refused;
    return (self->options.only_refused ? is_refused : is_active) ? keep(self, item->key, usage)
                                                                 : CASKIT_OK;
}

static caskit_status read_batch(listing *self, size_t count) {
    caskit__call_renew(&self->call);
    CK_TRY(caskit__read(&self->call, self->items, count));
    int64_t now_ms = caskit__wall_ms(self->limiter->client);
    for (const ck_item *item = self->items; item < self->items + count; item++) {
        CK_TRY(item->found ? take_value(self, item, now_ms) : CASKIT_OK);
    }
    return CASKIT_OK;
}

/* An old copy on a server that no longer owns the key would list its subject twice. */
static void spool_key(void *context, const ck_dumped_key *dumped) {
    listing *self = context;
    if (dumped->key.size > self->limiter->family.size &&
        caskit__server_of(self->limiter->client, &dumped->key) == self->server) {
        caskit__spool_put(&self->keys, dumped);
    }
}

static caskit_status dump_keys(listing *self) {
    const caskit_client *client = self->limiter->client;
    /* Any read makes a new client learn the members of its cluster. */
    self->batch[0] = self->limiter->family;
    CK_TRY(caskit__read(&self->call, self->items, 1));
    ck_members members = caskit__members(client);
    for (size_t i = 0; i < members.count; i++) {
        self->server = members.servers[i];
        CK_TRY(caskit__dump_keys(&self->call, &(ck_key_dump){.server = self->server,
                                                             .prefix = &self->limiter->family,
                                                             .on_key = spool_key,
                                                             .context = self}));
    }
    return members.servers == caskit__members(client).servers
               ? CASKIT_OK
               : CK_FAIL(&self->call.error, CASKIT_CONTENTION,
                         "the cluster has changed meanwhile; list again");
}

static caskit_status read_all(listing *self) {
    CK_TRY(dump_keys(self));
    caskit__spool_rewind(&self->keys);
    for (size_t count = BATCH_SIZE; count == BATCH_SIZE;) {
        ck_dumped_key dumped;
        for (count = 0; count < BATCH_SIZE && caskit__spool_take(&self->keys, &dumped); count++) {
            self->batch[count] = dumped.key;
        }
        CK_TRY(read_batch(self, count));
    }
    return caskit__spool_status(&self->keys, &self->call.error);
}

static void report(void *argument) {
    const listing *self = argument;
    for (size_t i = 0; i < self->count; i++) {
        self->on_usage(self->context, &self->kept[i]);
    }
}

caskit_status caskit_ratelimit_list(caskit_ratelimit *limiter,
                                    const caskit_ratelimit_list_options *options,
                                    caskit_ratelimit_usage_fn on_usage, void *context,
                                    caskit_ratelimit_totals *totals, caskit_error *error) {
    caskit_ratelimit_list_options ours;
    CK_TRY(caskit__struct_in(&ours, sizeof ours, options, error));
    CK_TRY(caskit__struct_check(totals, error));
    if (!limiter || !on_usage) {
        return CK_INVALID(error, "the limiter or the function is NULL");
    }
    if (ours.top > CASKIT_RATELIMIT_MAX_LISTED) {
        return CK_INVALID(error, "top is over %d", CASKIT_RATELIMIT_MAX_LISTED);
    }
    ck_set_default(&ours.top, DEFAULT_TOP);
    listing *self = calloc(1, sizeof *self + 2 * ours.top * sizeof self->kept[0]);
    if (!self) {
        return CK_NO_MEMORY(error);
    }
    self->limiter = limiter;
    self->options = ours;
    self->on_usage = on_usage;
    self->context = context;
    for (size_t i = 0; i < BATCH_SIZE; i++) {
        self->items[i].key = &self->batch[i];
    }
    caskit__call_begin(&self->call, limiter->client);
    caskit_status status = caskit__call_end(&self->call, read_all(self), error);
    if (status == CASKIT_OK) {
        keep_only(self, ours.top);
        caskit__struct_out(totals, &self->totals, sizeof self->totals);
        caskit__call_back(report, self);
    }
    keep_only(self, 0);
    caskit__items_free(self->items, BATCH_SIZE);
    caskit__spool_free(&self->keys);
    free(self);
    return status;
}
