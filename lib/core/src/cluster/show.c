/* Reports a cluster, and how each server's record stands to it. */
#include "cluster/changer.h"

#include <caskit-private/checks.h>

#include <inttypes.h>

static void find_problem(ck_changer *self, const ck_server_record *server_record,
                         caskit_error *problem) {
    const ck_layout *newest = &self->records.newest->layout;
    const char *name = caskit_client_server_name(self->call.client, server_record->server);
    caskit_error cause = {0};
    if (caskit__changer_check_holder(self, server_record, newest->id, &cause) != CASKIT_OK ||
        server_record->result.status != CASKIT_OK) {
        *problem = cause;
        return;
    }
    const ck_layout *layout = &server_record->record.view->layout;
    if (layout->epoch < newest->epoch) {
        caskit__describe(problem, CASKIT_MISMATCH,
                         "%s: its record is still of epoch %" PRIu64 "; %s", name, layout->epoch,
                         caskit__layout_is_outdated(layout, newest)
                             ? "run `caskit cluster init` on the members"
                             : "run the last change again");
    } else if (!caskit__layout_same_members(layout, newest)) {
        caskit__describe(problem, CASKIT_MISMATCH,
                         "%s: its record names other members; run `caskit cluster init` on the "
                         "members",
                         name);
    }
}

static void report(ck_changer *self, size_t index, caskit_cluster_server_fn on_server,
                   void *context) {
    unsigned roles = caskit__layout_roles(&self->records.newest->layout, index);
    caskit_cluster_server server = CASKIT_STRUCT(
        caskit_cluster_server, .name = caskit_client_server_name(self->call.client, index),
        .index = index, .member = (roles & CK_MEMBER) != 0, .stays = (roles & CK_NEXT_MEMBER) != 0);
    const ck_server_record *server_record = caskit__record_poll_find(&self->records, index);
    if (server_record) {
        find_problem(self, server_record, &server.problem);
        bool has_dump;
        server.has_no_dump = has_answered(server_record) &&
                             caskit__try_key_dump(&self->call, index, &has_dump) == CASKIT_OK &&
                             !has_dump;
    } else {
        caskit__describe(&server.problem, CASKIT_UNAVAILABLE, "%s: it has been named as dead",
                         server.name);
    }
    on_server(context, &server);
}

static bool is_suspect_outsider(const ck_record_poll *records,
                                const ck_server_record *server_record) {
    return server_record->result.status == CASKIT_OK &&
           (server_record->record.view->layout.id != records->newest->layout.id ||
            caskit__record_poll_is_former_member(records, server_record));
}

static void report_all(ck_changer *self, caskit_cluster_server_fn on_server, void *context) {
    const ck_layout *newest = &self->records.newest->layout;
    for (size_t i = 0; i < newest->count; i++) {
        report(self, newest->listed[i].server, on_server, context);
    }
    for (size_t server = 0; server < servers_of(self->call.client)->known.listed; server++) {
        const ck_server_record *server_record = caskit__record_poll_find(&self->records, server);
        if (!caskit__layout_find(newest, server) &&
            is_suspect_outsider(&self->records, server_record)) {
            report(self, server, on_server, context);
        }
    }
}

caskit_status caskit_cluster_show(caskit_client *client, caskit_cluster_info *info,
                                  caskit_cluster_server_fn on_server, void *context,
                                  caskit_error *error) {
    CK_TRY(caskit__struct_check(info, error));
    ck_changer *self;
    CK_TRY(caskit__changer_new(&self, client, NULL, error));
    caskit_status status = caskit__changer_survey(self);
    if (status == CASKIT_OK || (status == CASKIT_NOT_FOUND && self->records.newest)) {
        const ck_layout *newest = &self->records.newest->layout;
        caskit_cluster_info ours = {
            .id = newest->id, .epoch = newest->epoch, .phase = newest->phase};
        caskit__struct_out(info, &ours, sizeof ours);
    }
    if (status == CASKIT_OK && on_server) {
        report_all(self, on_server, context);
    }
    return caskit__changer_end(self, status, error);
}
