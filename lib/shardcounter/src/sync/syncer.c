#include "sync/syncer.h"

#include "handle.h"

#include <caskit-private/clock.h>
#include <caskit-private/task.h>

enum {
    /* Each lost race means that another syncer has committed, so the table is not falling behind.
     */
    MAX_ATTEMPTS = 32,
    FIRST_PAUSE_US = 2000,
    LONGEST_PAUSE_US = 250000,
};

caskit_status caskit__syncer_open(syncer *self, caskit_shardcounter *counters,
                                  const caskit_shardcounter_database *database,
                                  caskit_error *error) {
    *self = (syncer){.counters = counters};
    CK_TRY(caskit__database_take(&self->database, database, counters, error));
    return self->database.list && self->database.read_cursor && self->database.commit
               ? CASKIT_OK
               : CK_INVALID(error,
                            "a sync needs the database's `list`, `read_cursor` and `commit`");
}

void caskit__syncer_free(syncer *self) {
    caskit__listed_free(&self->to_retry);
    caskit__buffer_free(&self->cursor_text);
    caskit__buffer_free(&self->cursor_bytes);
    caskit__buffer_free(&self->binding.value);
}

static uint64_t family_hash(const syncer *self) {
    return caskit__hash(caskit__key_bytes(&self->counters->family)).low;
}

static caskit_status decode_cursor(syncer *self, caskit_error *error) {
    caskit_bytes text = {self->cursor_text.data, self->cursor_text.size - 1};
    if (!caskit__cursor_decode(&self->cursor, text, &self->cursor_bytes)) {
        return self->cursor_bytes.failed
                   ? CK_NO_MEMORY(error)
                   : CK_FAIL(error, CASKIT_CORRUPT_VALUE,
                             "the table's cursor is damaged, or of a newer format");
    }
    return self->cursor.family == 0 || self->cursor.family == family_hash(self)
               ? CASKIT_OK
               : CK_FAIL(
                     error, CASKIT_MISMATCH,
                     "the table holds the counters of another family or namespace; give that one, "
                     "or free the table for this one by setting state to '' in its _sync table");
}

caskit_status caskit__syncer_read_cursor(syncer *self, caskit_error *error) {
    CK_TRY(caskit__database_read_cursor(&self->database, &self->cursor_text, error));
    return decode_cursor(self, error);
}

caskit_status caskit__syncer_commit(syncer *self, sync_cursor next,
                                    caskit_shardcounter_change *const *changes, size_t count,
                                    caskit_error *error) {
    next.version = caskit__random(self->counters->client);
    next.family = self->binds ? family_hash(self) : next.family;
    if (next.family != 0 && next.tag.id == 0) {
        next.tag.id = next.version | 1;
        next.tag.rank = next.tag.rank ? next.tag.rank : -caskit__wall_ms(self->counters->client);
    }
    ck_buffer text = {0};
    caskit__cursor_encode(&text, &next);
    caskit_status status =
        text.failed ? CK_NO_MEMORY(error)
                    : caskit__database_commit(&self->database, (const char *)self->cursor_text.data,
                                              (const char *)text.data, changes, count, error);
    if (status != CASKIT_OK) {
        caskit__buffer_free(&text);
        return status;
    }
    caskit__buffer_free(&self->cursor_text);
    self->cursor_text = text;
    return decode_cursor(self, error);
}

caskit_status caskit__syncer_retry(syncer *self, commit_attempt_fn attempt, void *context,
                                   caskit_error *error) {
    const caskit_client *client = self->counters->client;
    for (uint64_t failed = 0; failed < MAX_ATTEMPTS && !caskit__cancelled(); failed++) {
        caskit_status status = attempt(self, context, error);
        if (status != CASKIT_CONTENTION) {
            return status;
        }
        caskit__sleep_us(client,
                         caskit__backoff_us(client, failed, FIRST_PAUSE_US, LONGEST_PAUSE_US));
        CK_TRY(caskit__syncer_read_cursor(self, error));
    }
    return CK_FAIL(error, CASKIT_CONTENTION, "other syncers committed first each time");
}

typedef struct refusal {
    const caskit_shardcounter_sync_options *options;
    caskit_bytes name;
    const caskit_error *cause;
} refusal;

static void pass_on_refusal(void *argument) {
    const refusal *it = argument;
    it->options->on_refused(it->options->context, it->name, it->cause);
}

void caskit__syncer_refuse(syncer *self, caskit_bytes name, const caskit_error *cause) {
    if (cause->status == CASKIT_CONTENTION) {
        self->report.locked++;
        return;
    }
    self->report.refused++;
    if (self->options.on_refused) {
        caskit__call_back(pass_on_refusal, &(refusal){&self->options, name, cause});
    }
}
