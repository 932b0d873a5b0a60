#include "feed/announce.h"

#include "feed/format.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

#include <string.h>

static const ck_kind feed_kind = {.name = "feed", .format = 1};

typedef struct announcement {
    feed_writer *writer;
    ck_call *call;
    caskit_status status; /* After a failure, nothing more is tried. */
} announcement;

caskit_status caskit__feed_writer_open(feed_writer *writer, const caskit_client *client,
                                       const char *family,
                                       const caskit_shardcounter_options *options,
                                       caskit_error *error) {
    writer->is_on = options->track_changes != 0;
    caskit__amounts_home(&writer->backlog, client, sizeof(amount_table), options->buffer_counters);
    return caskit__key_family(&writer->keys.family, client, &feed_kind, caskit_str(family), error);
}

static bool send_notice(announcement *self, const caskit_bytes *names, size_t count) {
    ck_call *call = self->call;
    ck_buffer notice = {0};
    caskit__notice_encode(&notice, caskit__wall_ms(call->client), names, count);
    self->status = notice.failed ? CK_NO_MEMORY(&call->error)
                                 : caskit__feed_append(&self->writer->keys, call,
                                                       caskit__buffer_bytes(&notice));
    caskit__buffer_free(&notice);
    return self->status == CASKIT_OK;
}

/* Returns how many got out. */
static size_t send_names(announcement *self, const caskit_bytes *names, size_t count) {
    size_t sent = 0;
    while (sent < count && self->status == CASKIT_OK) {
        size_t end = sent;
        for (size_t size = 0; end < count && size < NOTICE_SIZE; end++) {
            size += names[end].size;
        }
        sent = send_notice(self, names + sent, end - sent) ? end : sent;
    }
    return sent;
}

static void keep_for_later(feed_writer *writer, const caskit_bytes *names, size_t count) {
    amount_table *backlog = caskit__amounts_lock(&writer->backlog);
    for (size_t i = 0; i < count; i++) {
        amount_entry *entry = backlog ? caskit__amounts_entry(backlog, names[i]) : NULL;
        if (entry) {
            entry->amount++;
        } else {
            atomic_store(&writer->dropped_names, true);
        }
    }
    if (backlog) {
        pthread_mutex_unlock(&backlog->local.mutex);
    }
    atomic_store(&writer->has_backlog, true);
}

static void send_slice(void *context, const caskit_bytes *names, int64_t *amounts, size_t count) {
    memset(amounts, 0, send_names(context, names, count) * sizeof *amounts);
}

/* Waits until `until_us` for another thread that is sending the backlog. */
static void send_backlog(announcement *self, int64_t until_us) {
    feed_writer *writer = self->writer;
    caskit_client *client = self->call->client;
    atomic_store(&writer->has_backlog, false);
    amount_table *backlog = caskit__process_local_find(&writer->backlog.local, client);
    if (backlog && !caskit__amounts_drain(backlog, client, until_us, send_slice, self)) {
        self->status =
            CK_FAIL(&self->call->error, CASKIT_CONTENTION, "another thread is telling it");
    }
    if (self->status == CASKIT_OK && atomic_exchange(&writer->dropped_names, false) &&
        !send_notice(self, NULL, 0)) {
        atomic_store(&writer->dropped_names, true);
    }
    if (self->status != CASKIT_OK) {
        atomic_store(&writer->has_backlog, true);
    }
}

void caskit__announce(feed_writer *writer, ck_call *call, const caskit_bytes *names, size_t count) {
    if (!writer->is_on || count == 0) {
        return;
    }
    caskit_error of_the_adds = call->error;
    announcement self = {writer, call, CASKIT_OK};
    size_t sent = send_names(&self, names, count);
    if (sent < count) {
        keep_for_later(writer, names + sent, count - sent);
    } else if (atomic_load(&writer->has_backlog)) {
        send_backlog(&self, 0);
    }
    call->error = of_the_adds;
}

caskit_status caskit__announce_backlog(feed_writer *writer, caskit_client *client,
                                       caskit_error *error) {
    if (!atomic_load(&writer->has_backlog) &&
        !caskit__process_local_find(&writer->backlog.local, client)) {
        return CASKIT_OK;
    }
    ck_call call;
    caskit__call_begin(&call, client);
    announcement self = {writer, &call, CASKIT_OK};
    send_backlog(&self, call.deadline_us);
    if (self.status != CASKIT_OK) {
        self.status = CK_FAIL(&call.error, CASKIT_UNAVAILABLE,
                              "the change feed has yet to be told of adds that were made: %s",
                              call.error.message);
    }
    return caskit__call_end(&call, self.status, error);
}
