/* Whether a default lock that is missing would have to wait on this server, and why. */
#include "doctor/exam.h"
#include "servers/list_note.h"

#include <caskit-private/losses.h>

#include <inttypes.h>

/* Those of a held lock with the default lease and a name of a usual length. */
enum {
    LEASE_MS = 30000,
    TTL_MS = LEASE_MS + 2999,
    LEAST_SIZE = 315,
    MOST_SIZE = 530,
};

static const char *advice_on(ck_loss_cause cause) {
    switch (cause) {
    case CK_LOSS_UNTOLD:
        return "list the servers behind it instead, or let locks wait for a lease, or use the "
               "strict guard for a fixed set of names";
    case CK_LOSS_EVICTION:
        return "give it more memory (-m), start it with -o temporary_ttl=N, where N is the lease "
               "in seconds plus 3, or take shorter leases";
    case CK_LOSS_PAGE_MOVE:
        return "start it with -o slab_automove=0, or use memcached 1.6.34 or later";
    default:
        return "this ends by itself after a lease; in tests, set CASKIT_LOCK_GUARD=off";
    }
}

/* Other calls learn the date of the list's last change as they claim their servers, which the
 * doctor must not do. Returns whether the next of them will find a new change. */
static bool read_list_history(ck_exam *exam) {
    const caskit_client *client = exam->call.client;
    ck_key key = caskit__side_key(client, CK_LIST_HISTORY_KEY);
    ck_item item = {.key = &key};
    bool has_changed = false;
    caskit__call_renew(&exam->call);
    if (caskit__read(&exam->call, &item, 1) == CASKIT_OK && item.found) {
        ck_list_note history = caskit__list_note_decode(caskit__buffer_bytes(&item.value));
        ck_list_note ours = caskit__list_note_of(client, client_view(client));
        ck_views *views = &servers_of(client)->views;
        has_changed = caskit__list_has_changed(&history, &ours);
        if (history.changed_at_ms > views->list_changed_at_ms) {
            views->list_changed_at_ms = history.changed_at_ms;
        }
    }
    caskit__buffer_free(&item.value);
    return has_changed;
}

void caskit__exam_losses(ck_exam *exam) {
    bool is_new_list = read_list_history(exam);
    ck_loss_query query = {exam->server, LEASE_MS, LEAST_SIZE, MOST_SIZE, TTL_MS};
    caskit__call_renew(&exam->call);
    ck_intact intact = caskit__intact(&exam->call, &query);
    if (is_new_list && intact.for_ms > 0) {
        intact = (ck_intact){.cause = CK_LOSS_PLACEMENT};
    }
    if (intact.for_ms >= LEASE_MS) {
        caskit__exam_report(exam, "locks", CASKIT_FINDING_OK, "",
                            "a new lock with a lease of up to %" PRIu64 " s waits for nothing",
                            intact.for_ms / 1000);
        return;
    }
    caskit__exam_report(exam, "locks", CASKIT_FINDING_NOTE, advice_on(intact.cause),
                        "a new lock with the default lease waits %" PRIu64
                        " s, since the server %s",
                        (LEASE_MS - intact.for_ms) / 1000, caskit__loss_words(intact.cause));
}
