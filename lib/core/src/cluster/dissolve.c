/* Making a plain list of a cluster's members again. */
#include "cluster/changer.h"
#include "routing/last_record.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

enum {
    MAX_ATTEMPTS = 4
};

static void choose_members(ck_record_poll *copies, const ck_record_poll *records,
                           const ck_layout *layout) {
    for (size_t i = 0; i < layout->count; i++) {
        ck_server_record *copy = caskit__record_poll_find(copies, layout->listed[i].server);
        if (copy) {
            copy->chosen = has_answered(caskit__record_poll_find(records, copy->server));
        }
    }
}

static caskit_status write_last_record(ck_record_poll *copies, const ck_record_poll *records,
                                       const ck_view *view) {
    CK_TRY(caskit__record_poll_read(copies));
    choose_members(copies, records, &view->layout);
    CK_TRY(caskit__record_poll_reserve(copies));
    choose_members(copies, records, &view->layout);
    return caskit__record_poll_write(copies, view, 0);
}

static caskit_status dissolve(ck_changer *self, const ck_view *view) {
    if (view->layout.phase != CASKIT_CLUSTER_STABLE) {
        return CK_FAIL(&self->call.error, CASKIT_MISMATCH,
                       "a change is unfinished (%s); run it again or abort it first",
                       caskit_cluster_phase_name(view->layout.phase));
    }
    ck_key key;
    ck_record_poll copies = caskit__last_records(&self->records, &key);
    caskit_status status = write_last_record(&copies, &self->records, view);
    caskit__record_poll_free(&copies);
    CK_TRY(status);
    for (int attempts = 0; attempts < MAX_ATTEMPTS; attempts++) {
        bool is_dissolved;
        CK_TRY(caskit__follow_dissolution(&self->records, view, &is_dissolved));
        if (is_dissolved && !caskit__record_poll_newest_of(&self->records, view->layout.id)) {
            /* Until then a client can vouch for the record, and would put it back after a flush. */
            caskit__sleep_us(self->call.client, CK_ANNOUNCEMENT_US);
            return CASKIT_OK;
        }
    }
    return CK_FAIL(&self->call.error, CASKIT_CONTENTION,
                   "the records cannot be removed, or a change has begun meanwhile; see `caskit "
                   "cluster show`");
}

static void report_members(const ck_changer *self, const ck_layout *layout,
                           caskit_cluster_server_fn on_server, void *context) {
    for (const ck_listed *each = layout->listed; each < layout->listed + layout->count; each++) {
        const ck_server_record *server_record =
            caskit__record_poll_find(&self->records, each->server);
        caskit_cluster_server server =
            CASKIT_STRUCT(caskit_cluster_server,
                          .name = caskit_client_server_name(self->call.client, each->server),
                          .index = each->server, .member = 1, .stays = 1);
        if (server_record && !has_answered(server_record)) {
            server.problem = server_record->result;
        }
        on_server(context, &server);
    }
}

caskit_status caskit_cluster_dissolve(caskit_client *client, caskit_cluster_server_fn on_server,
                                      void *context, caskit_error *error) {
    ck_changer *self;
    CK_TRY(caskit__changer_new(&self, client, NULL, error));
    caskit_status status = caskit__changer_survey(self);
    const ck_view *view = self->records.newest;
    status = status == CASKIT_OK ? dissolve(self, view) : status;
    if (status == CASKIT_OK && on_server) {
        report_members(self, &view->layout, on_server, context);
    }
    return caskit__changer_end(self, status, error);
}
