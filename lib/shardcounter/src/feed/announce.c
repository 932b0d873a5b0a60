#include "feed/announce.h"

#include "feed/format.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

#include <string.h>

enum {
    /* With less of its cover left than this, an add would probably end outside it. */
    RENEWAL_US = 2000
};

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
    writer->is_barred = options->lifetime_ms != 0;
    atomic_init(&writer->is_on, options->track_changes != 0);
    caskit__amounts_home(&writer->backlog, client, sizeof(amount_table), options->buffer_counters);
    return caskit__key_family(&writer->keys.family, client, &feed_kind, caskit_str(family), error);
}

static void take_look(feed_writer *writer, ck_reply reply, int64_t sent_at_us) {
    if (reply == CK_DONE) {
        atomic_store(&writer->is_on, true);
    } else if (reply == CK_MISSING) {
        atomic_store(&writer->quiet_until_us, sent_at_us + ABSENCE_COVERS_US);
    }
}

static caskit_status look_for_feed(feed_writer *writer, ck_call *call) {
    caskit_status status = CASKIT_UNAVAILABLE;
    for (unsigned i = 0, first = atomic_load(&writer->key_to_try);
         i < FEED_KEYS && status != CASKIT_OK; i++) {
        ck_key key;
        caskit__feed_key(&key, &writer->keys, (first + i) % FEED_KEYS);
        ck_answer answer;
        int64_t now_us = caskit__monotonic_us(call->client);
        status = caskit__execute(call, &(ck_command){.verb = CK_TOUCH, .key = &key}, &answer);
        take_look(writer, answer.reply, now_us);
    }
    return status;
}

static bool send_notice(announcement *self, const caskit_bytes *names, size_t count) {
    ck_call *call = self->call;
    if (!atomic_load(&self->writer->is_on)) {
        self->status = look_for_feed(self->writer, call);
        if (!atomic_load(&self->writer->is_on)) {
            return self->status == CASKIT_OK;
        }
    }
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

/* It comes after the adds, so that a syncer which reads the notice finds them. */
static void announce(feed_writer *writer, ck_call *call, const caskit_bytes *names, size_t count) {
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

void caskit__herald_begin(herald *self, feed_writer *writer, ck_call *call,
                          const caskit_bytes *names, size_t count, int64_t told_until_us) {
    bool is_on = atomic_load_explicit(&writer->is_on, memory_order_relaxed);
    self->writer = writer->is_barred ? NULL : writer;
    self->is_sent = self->may_create = self->has_left_time = false;
    self->notice = (ck_buffer){0};
    self->covers_until_us = is_on ? told_until_us : atomic_load(&writer->quiet_until_us);
    self->is_due = call->began_us + RENEWAL_US > self->covers_until_us;
    if (!self->is_due) {
        return;
    }
    self->request =
        (ck_request){.command = {.verb = is_on ? CK_APPEND : CK_TOUCH, .key = &self->key}};
    if (is_on) {
        caskit__notice_encode(&self->notice, caskit__wall_ms(call->client), names, count);
        self->request.command.value = caskit__buffer_bytes(&self->notice);
        self->is_due = !self->notice.failed && caskit__feed_takes_plain_append(
                                                   &writer->keys, call->client, self->notice.size);
    }
}

/* A notice goes first, so that a writer which crashes between the two has told too much. */
void caskit__execute_heralded(ck_call *call, herald *self, ck_request_list batch) {
    bool leaves_time = false;
    if (self && self->writer && self->is_due) {
        self->is_due = false;
        self->is_sent = true;
        self->sent_at_us = caskit__monotonic_us(call->client);
        self->request.checks_first = batch.first->checks_first;
        size_t index = caskit__feed_key_near(&self->key, &self->writer->keys, call->client,
                                             batch.first->command.key);
        leaves_time = self->has_left_time =
            self->may_create && caskit__server_of(call->client, &self->key) !=
                                    caskit__server_of(call->client, batch.first->command.key);
        if (self->request.command.verb == CK_APPEND) {
            self->request.next = batch.first;
            batch.first = &self->request;
        } else {
            atomic_store(&self->writer->key_to_try, (unsigned)index);
            ck_list_add(&batch, &self->request);
        }
    }
    (leaves_time ? caskit__execute_leaving_time : caskit__execute_many)(call, batch.first);
}

int64_t caskit__herald_end(herald *self, ck_call *call, const caskit_bytes *names, size_t count) {
    feed_writer *writer = self->writer;
    if (!writer) {
        return 0;
    }
    caskit__buffer_free(&self->notice);
    int64_t told_until_us = 0;
    if (self->is_sent && self->request.command.verb == CK_TOUCH) {
        take_look(writer, self->request.reply, self->sent_at_us);
        self->covers_until_us = atomic_load(&writer->quiet_until_us);
    } else if (self->is_sent && self->request.reply == CK_DONE) {
        self->covers_until_us = told_until_us = self->sent_at_us + NOTICE_COVERS_US;
    }
    size_t untold = caskit__monotonic_us(call->client) > self->covers_until_us ? count : 0;
    if (untold > 0 || (count > 0 && atomic_load(&writer->has_backlog))) {
        announce(writer, call, names, untold);
    }
    return told_until_us;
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
    if (!atomic_load(&writer->is_on)) {
        /* Nothing shows that anybody waits for these. */
        self.status = CASKIT_OK;
    } else if (self.status != CASKIT_OK) {
        self.status = CK_FAIL(&call.error, CASKIT_UNAVAILABLE,
                              "the change feed has yet to be told of adds that were made: %s",
                              call.error.message);
    }
    return caskit__call_end(&call, self.status, error);
}
