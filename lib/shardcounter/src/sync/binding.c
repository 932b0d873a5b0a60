#include "sync/binding.h"

#include "handle.h"

#include <caskit-private/clock.h>

ck_item *caskit__binding_item(syncer *self) {
    caskit__key_member(&self->binding_key, &self->counters->feed.keys.family, CASKIT_STR("table"),
                       "", NULL);
    self->binding.key = &self->binding_key;
    return &self->binding;
}

/* The ID is 0 if the binding is missing, damaged or out of reach. */
static table_tag bound_tag(const syncer *self) {
    const ck_item *item = &self->binding;
    return item->status == CASKIT_OK && item->found
               ? caskit__binding_decode(caskit__buffer_bytes(&item->value))
               : (table_tag){0};
}

static bool is_another_tables(const syncer *self) {
    table_tag bound = bound_tag(self);
    table_tag own = self->cursor.tag;
    return bound.id != 0 && bound.id != own.id && (own.id == 0 || bound.rank >= own.rank);
}

static caskit_status take_over(syncer *self, void *unused, caskit_error *error) {
    (void)unused;
    sync_cursor next = self->cursor;
    next.tag.rank = CK_MAX(caskit__wall_ms(self->counters->client), bound_tag(self).rank + 1);
    self->binds = true;
    return caskit__syncer_commit(self, next, NULL, 0, error);
}

caskit_status caskit__binding_check(syncer *self, caskit_error *error) {
    if (self->options.take_over) {
        return caskit__syncer_retry(self, take_over, NULL, error);
    }
    /* Another syncer may have tagged this table since its cursor was read. */
    CK_TRY(is_another_tables(self) ? caskit__syncer_read_cursor(self, error) : CASKIT_OK);
    self->is_second_table = is_another_tables(self);
    return self->is_second_table
               ? CK_FAIL(error, CASKIT_MISMATCH,
                         "the family is synced into another table; use that one or another family, "
                         "or move the family here by one sync with --take-over (take_over). "
                         "Without recounts, first copy the totals with their checkpoints (the "
                         "_rows table, or the column caskit_checkpoint), or adds are lost or "
                         "count twice")
               : CASKIT_OK;
}

caskit_status caskit__binding_read(syncer *self, caskit_error *error) {
    CK_TRY(caskit__syncer_read_cursor(self, error));
    ck_call call;
    caskit__call_begin(&call, self->counters->client);
    caskit__call_end(&call, caskit__read(&call, caskit__binding_item(self), 1), NULL);
    return caskit__binding_check(self, error);
}

static bool must_write(const syncer *self) {
    table_tag bound = bound_tag(self);
    table_tag own = self->cursor.tag;
    return own.id != 0 && (bound.id == 0 || bound.rank < own.rank);
}

/* It reads the binding again, since a token lasts only as long as its connection. */
static caskit_status write_binding(syncer *self, ck_call *call, ck_buffer *value) {
    ck_item *item = &self->binding;
    CK_TRY(caskit__read(call, item, 1));
    if (!must_write(self)) {
        return CASKIT_OK;
    }
    caskit__binding_encode(value, self->cursor.tag);
    ck_command write = {.verb = item->found ? CK_CAS : CK_ADD,
                        .key = item->key,
                        .value = caskit__buffer_bytes(value),
                        .token = item->token};
    ck_answer answer = {0};
    CK_TRY(value->failed ? CK_NO_MEMORY(&call->error) : caskit__execute(call, &write, &answer));
    self->report.more |= answer.reply != CK_DONE;
    return CASKIT_OK;
}

void caskit__binding_keep(syncer *self) {
    /* A read that failed has been reported with the feed's, and would only fail again. */
    if (self->binding.status != CASKIT_OK || !must_write(self)) {
        return;
    }
    ck_call call;
    caskit__call_begin(&call, self->counters->client);
    ck_buffer value = {0};
    caskit_status status = caskit__call_end(&call, write_binding(self, &call, &value), NULL);
    caskit__buffer_free(&value);
    /* Until it is written, the table that had the family goes on. */
    if (self->options.take_over) {
        caskit__note_status(&self->cache_failure, status, call.error.message);
    }
}
