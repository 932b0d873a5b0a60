/* Whether a default lock that is missing would have to wait on this server, and why. */
#include "doctor/exam.h"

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

void caskit__exam_losses(ck_exam *exam) {
    ck_loss_query query = {exam->server, LEASE_MS, LEAST_SIZE, MOST_SIZE, TTL_MS};
    caskit__call_renew(&exam->call);
    ck_intact intact = caskit__intact(&exam->call, &query);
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
