/* What is checked and counted before a cluster is made or changed. */
#include "cluster/changer.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/task.h>

#include <inttypes.h>
#include <stdlib.h>

enum {
    /* Fewer keys in the wrong place may be chance. */
    LEAST_MISPLACED_KEYS = 20
};

/* Two names for one server would have it delete its keys as old copies of themselves. The second
 * name finds the mark that the first has left. */
static caskit_status leave_mark(ck_changer *self, const ck_key *mark, size_t server) {
    const char *name = caskit_client_server_name(self->call.client, server);
    ck_request add = {.command = {.verb = CK_ADD,
                                  .key = mark,
                                  .value = caskit_str(name),
                                  .ttl_ms = CK_MARK_TTL_MS,
                                  .plain_ttl = true}};
    CK_TRY(caskit__changer_send(self, server, &add));
    if (add.reply == CK_DONE) {
        return CASKIT_OK;
    }
    ck_buffer other = {0};
    caskit__changer_send(self, server,
                         &(ck_request){.command = {.verb = CK_GETS, .key = mark}, .into = &other});
    caskit__describe(&self->call.error, CASKIT_MISMATCH, "%s and %.*s are the same server", name,
                     (int)other.size, (const char *)caskit__buffer_bytes(&other).data);
    caskit__buffer_free(&other);
    return CASKIT_MISMATCH;
}

static void remove_marks(ck_changer *self, const ck_key *mark, const ck_layout *layout) {
    caskit_error own_error = self->call.error;
    for (const ck_listed *each = layout->listed; each < layout->listed + layout->count; each++) {
        if (!(each->roles & CK_GONE)) {
            caskit__changer_send(self, each->server,
                                 &(ck_request){.command = {.verb = CK_DELETE, .key = mark}});
        }
    }
    self->call.error = own_error;
}

typedef struct server_load {
    caskit_cluster_load load;
    uint64_t staying_bytes;
    ck_slabs slabs;
} server_load;

typedef struct tally {
    const ck_view *view;
    bool copies;         /* So each server must list its keys, and have room for more. */
    size_t server;       /* The one whose keys are being listed. */
    server_load loads[]; /* In the order of the layout. */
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
        caskit__slabs_add_stray(&here->slabs, dumped);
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
        caskit__slabs_add_copy(&there->slabs, dumped);
    }
}

/* The dump shows this of other servers. */
static caskit_status check_tokens(ck_changer *self, size_t server, const ck_key *mark) {
    ck_buffer ignored = {0};
    ck_request read = {.command = {.verb = CK_GETS, .key = mark}, .into = &ignored};
    caskit_status status = caskit__changer_send(self, server, &read);
    caskit__buffer_free(&ignored);
    return status == CASKIT_OK && read.reply == CK_DONE && read.number == 0
               ? CK_FAIL(&self->call.error, CASKIT_MISMATCH, "%s: " CK_CAS_IS_DISABLED,
                         caskit_client_server_name(self->call.client, server))
               : status;
}

static caskit_status count_keys_of(ck_changer *self, tally *counts, size_t server,
                                   const ck_key *mark) {
    counts->server = server;
    ck_key_dump dump = {
        .server = server, .known_key = mark, .on_key = count_key, .context = counts};
    caskit_status status = caskit__changer_dump(self, &dump);
    if (dump.is_unsupported && !counts->copies) {
        CK_TRY(check_tokens(self, server, mark));
        return caskit__check_old_values(self, counts->view, server);
    }
    CK_TRY(status);
    return caskit__changer_tell(self, NULL, load_of(counts, server)->load.keys);
}

static caskit_status mark_and_count(ck_changer *self, tally *counts, const ck_key *mark) {
    const ck_layout *layout = &counts->view->layout;
    for (const ck_listed *each = layout->listed; each < layout->listed + layout->count; each++) {
        CK_TRY(each->roles & CK_GONE ? CASKIT_OK : leave_mark(self, mark, each->server));
    }
    for (size_t i = 0; i < layout->count; i++) {
        ck_slabs *slabs = &counts->loads[i].slabs;
        if (counts->copies && layout->listed[i].roles & CK_NEXT_MEMBER) {
            CK_TRY(caskit__server_stats(&self->call, layout->listed[i].server, CK_STATS_OF_SLABS,
                                        &slabs->server));
        }
        caskit__slabs_complete(slabs);
    }
    for (const ck_listed *each = layout->listed; each < layout->listed + layout->count; each++) {
        CK_TRY(each->roles & CK_GONE ? CASKIT_OK : count_keys_of(self, counts, each->server, mark));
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

static void report_loads(ck_changer *self, tally *counts) {
    const ck_layout *layout = &counts->view->layout;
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
    }
    if (self->options.dry_run) {
        self->report.moved_keys = self->expected_moves;
        self->report.moved_bytes = bytes;
    }
}

static caskit_status judge_change(ck_changer *self, tally *counts) {
    const ck_layout *layout = &counts->view->layout;
    report_loads(self, counts);
    for (size_t i = 0; counts->copies && i < layout->count; i++) {
        const server_load *each = &counts->loads[i];
        /* Keys that leave stay until all is copied. */
        uint64_t bytes = each->staying_bytes + each->load.leaving_bytes + each->load.arriving_bytes;
        if (each->load.arriving_keys > 0) {
            CK_TRY(caskit__check_room(self, counts->view, layout->listed[i].server, &each->slabs,
                                      bytes));
        }
    }
    return CASKIT_OK;
}

/* Other names make another ring, which gives half or more of each server's keys to the others. An
 * earlier list leaves strays too, but not that many on every server. */
static caskit_status judge_spelling(ck_changer *self, tally *counts) {
    uint64_t misplaced = 0;
    bool is_everywhere = true;
    for (size_t i = 0; i < counts->view->layout.count; i++) {
        const caskit_cluster_load *load = &counts->loads[i].load;
        misplaced += load->stray_keys;
        is_everywhere &= load->stray_keys > load->keys / 3;
    }
    return is_everywhere && misplaced >= LEAST_MISPLACED_KEYS
               ? CK_FAIL(&self->call.error, CASKIT_MISMATCH,
                         "by this list, %" PRIu64 " keys are on the wrong server and would be "
                         "lost; spell it as the clients do, or flush the servers",
                         misplaced)
               : CASKIT_OK;
}

static caskit_status count_with_marks(ck_changer *self, tally *counts, const ck_layout *layout) {
    CK_TRY(caskit__changer_tell(self, "checking", 0));
    CK_TRY(caskit__view_of(self->call.client, layout, &counts->view, &self->call.error));
    ck_key mark = servers_of(self->call.client)->views.record_key;
    caskit__key_add_number(&mark, caskit__random(self->call.client));
    caskit_status status = mark_and_count(self, counts, &mark);
    remove_marks(self, &mark, layout);
    return status;
}

static caskit_status count_and_judge(ck_changer *self, const ck_layout *layout, bool copies,
                                     caskit_status (*judge)(ck_changer *self, tally *counts)) {
    tally *counts = calloc(1, sizeof *counts + layout->count * sizeof *counts->loads);
    if (!counts) {
        return CK_NO_MEMORY(&self->call.error);
    }
    counts->copies = copies;
    caskit_status status = count_with_marks(self, counts, layout);
    status = status == CASKIT_OK ? judge(self, counts) : status;
    free(counts);
    return status;
}

caskit_status caskit__check_founders(ck_changer *self, const ck_layout *layout) {
    return count_and_judge(self, layout, false, judge_spelling);
}

caskit_status caskit__check_change(ck_changer *self, const ck_layout *announced) {
    return count_and_judge(self, announced, !self->options.no_copy, judge_change);
}
