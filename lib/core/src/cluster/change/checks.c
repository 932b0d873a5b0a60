/* What is checked and counted before a cluster is made or changed. */
#include "cluster/change/changer.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/task.h>

#include <inttypes.h>
#include <stdlib.h>

enum {
    /* Only if the changer dies before it can delete its mark. */
    MARK_TTL_MS = 3600000,
    MIB = 1 << 20,
};

static ck_key new_mark(const caskit_client *client) {
    ck_key mark = client->views.record_key;
    caskit__key_add_number(&mark, caskit__random(client));
    return mark;
}

static caskit_status send_direct(ck_call *call, size_t server, ck_request *request) {
    request->direct = true;
    request->server = (uint32_t)server;
    caskit__call_renew(call);
    caskit__execute_many(call, request);
    return caskit__request_status(call, request, &call->error);
}

/* Two names for one server would have it delete its keys as old copies of themselves. The second
 * name finds the mark that the first has left. */
static caskit_status leave_mark(ck_call *call, const ck_key *mark, size_t server) {
    const char *name = caskit_client_server_name(call->client, server);
    ck_request add = {.command = {.verb = CK_ADD,
                                  .key = mark,
                                  .value = caskit_str(name),
                                  .ttl_ms = MARK_TTL_MS,
                                  .plain_ttl = true}};
    CK_TRY(send_direct(call, server, &add));
    if (add.reply == CK_DONE) {
        return CASKIT_OK;
    }
    ck_buffer other = {0};
    send_direct(call, server,
                &(ck_request){.command = {.verb = CK_GETS, .key = mark}, .into = &other});
    caskit__describe(&call->error, CASKIT_MISMATCH, "%s and %.*s are the same server", name,
                     (int)other.size, (const char *)caskit__buffer_bytes(&other).data);
    caskit__buffer_free(&other);
    return CASKIT_MISMATCH;
}

static caskit_status leave_marks(ck_call *call, const ck_key *mark, const ck_layout *layout) {
    for (const ck_listed *each = layout->listed; each < layout->listed + layout->count; each++) {
        CK_TRY(each->roles & CK_GONE ? CASKIT_OK : leave_mark(call, mark, each->server));
    }
    return CASKIT_OK;
}

static void remove_marks(ck_call *call, const ck_key *mark, const ck_layout *layout) {
    caskit_error own_error = call->error;
    for (const ck_listed *each = layout->listed; each < layout->listed + layout->count; each++) {
        if (!(each->roles & CK_GONE)) {
            send_direct(call, each->server,
                        &(ck_request){.command = {.verb = CK_DELETE, .key = mark}});
        }
    }
    call->error = own_error;
}

caskit_status caskit__check_distinct(ck_changer *self, const ck_layout *layout) {
    ck_key mark = new_mark(self->call.client);
    caskit_status status = leave_marks(&self->call, &mark, layout);
    remove_marks(&self->call, &mark, layout);
    return status;
}

typedef struct server_load {
    caskit_cluster_load load;
    uint64_t staying_bytes;
    uint64_t memory_limit;
} server_load;

typedef struct tally {
    const ck_view *view;
    size_t server; /* The one whose keys are being listed. */
    server_load loads[CK_MAX_LISTED];
} tally;

static server_load *load_of(tally *self, size_t server) {
    const ck_layout *layout = &self->view->layout;
    return &self->loads[caskit__layout_find(layout, server) - layout->listed];
}

static void count_key(void *context, const ck_dumped_key *dumped) {
    tally *self = context;
    server_load *here = load_of(self, self->server);
    if (caskit__view_owner(self->view, &dumped->key) != self->server) {
        here->load.stray_keys++;
        return;
    }
    here->load.keys++;
    server_load *there = load_of(self, caskit__view_next_owner(self->view, &dumped->key));
    if (there == here) {
        here->staying_bytes += dumped->size;
    } else {
        here->load.leaving_keys++;
        here->load.leaving_bytes += dumped->size;
        there->load.arriving_keys++;
        there->load.arriving_bytes += dumped->size;
    }
}

static caskit_status count_keys(ck_changer *self, tally *counts, const ck_key *mark) {
    const ck_layout *layout = &counts->view->layout;
    for (size_t i = 0; i < layout->count; i++) {
        if (layout->listed[i].roles & CK_GONE) {
            continue;
        }
        counts->server = layout->listed[i].server;
        ck_key_dump dump = {
            .server = counts->server, .known_key = mark, .on_key = count_key, .context = counts};
        CK_TRY(caskit__changer_dump(self, &dump));
        counts->loads[i].memory_limit = dump.memory_limit;
        CK_TRY(caskit__changer_tell(self, NULL, counts->loads[i].load.keys));
    }
    return CASKIT_OK;
}

typedef struct load_report {
    const caskit_cluster_options *options;
    const caskit_cluster_load *load;
} load_report;

static void pass_on_load(void *argument) {
    const load_report *it = argument;
    it->options->on_load(it->options->context, it->load);
}

static caskit_status report_loads(ck_changer *self, tally *counts) {
    const ck_layout *layout = &counts->view->layout;
    caskit_status status = CASKIT_OK;
    uint64_t bytes = 0;
    self->expected_moves = 0;
    for (size_t i = 0; i < layout->count; i++) {
        server_load *each = &counts->loads[i];
        each->load.struct_size = sizeof each->load;
        each->load.name = caskit_client_server_name(self->call.client, layout->listed[i].server);
        self->expected_moves += each->load.leaving_keys;
        bytes += each->load.leaving_bytes;
        if (self->options.on_load) {
            caskit__call_back(pass_on_load, &(load_report){&self->options, &each->load});
        }
        /* Keys that leave stay until all is copied. */
        uint64_t needed =
            each->staying_bytes + each->load.leaving_bytes + each->load.arriving_bytes;
        if (each->load.arriving_bytes > 0 && needed > each->memory_limit) {
            status = CK_FAIL(&self->call.error, CASKIT_SERVER_FULL,
                             "%s has %" PRIu64 " MB (-m), and would need %" PRIu64, each->load.name,
                             each->memory_limit / MIB, (needed + MIB - 1) / MIB);
        }
    }
    if (self->options.dry_run) {
        self->report.moved_keys = self->expected_moves;
        self->report.moved_bytes = bytes;
    }
    return status;
}

static caskit_status check_with_marks(ck_changer *self, tally *counts, const ck_layout *announced) {
    CK_TRY(caskit__changer_tell(self, "checking", 0));
    CK_TRY(caskit__view_of(self->call.client, announced, &counts->view, &self->call.error));
    ck_key mark = new_mark(self->call.client);
    caskit_status status = leave_marks(&self->call, &mark, announced);
    if (status == CASKIT_OK) {
        status = count_keys(self, counts, &mark);
    }
    remove_marks(&self->call, &mark, announced);
    return status == CASKIT_OK ? report_loads(self, counts) : status;
}

caskit_status caskit__check_change(ck_changer *self, const ck_layout *announced) {
    tally *counts = calloc(1, sizeof *counts);
    caskit_status status =
        counts ? check_with_marks(self, counts, announced) : CK_NO_MEMORY(&self->call.error);
    free(counts);
    return status;
}
