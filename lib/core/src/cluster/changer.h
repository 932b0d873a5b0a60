/*
 * Whoever changes a cluster first writes an ID of its own into every record, and makes each later
 * step only if all records still have it. So a changer that was held up can do nothing once another
 * has taken over, and one that loses a record starts over.
 */
#ifndef CASKIT_CLUSTER_CHANGER_H
#define CASKIT_CLUSTER_CHANGER_H

#include "commands/slabs.h"
#include "routing/record_poll.h"

enum {
    /* Of a key that a changer deletes again, unless it dies first. */
    CK_MARK_TTL_MS = 3600000
};

typedef struct ck_changer {
    ck_call call;
    ck_scope scope; /* Its own connections, on the pipelined transport. */
    ck_record_poll records;
    caskit_cluster_options options;
    caskit_cluster_changed report;
    caskit_cluster_progress progress;
    bool is_dead[CK_MAX_KNOWN_SERVERS];
    bool keeps_members;         /* It only puts back records, and begins no change. */
    caskit_status stopped_with; /* What `on_progress` last returned. */

    uint64_t id;         /* New for each takeover. */
    const ck_view *view; /* What it last wrote; NULL before the first. */
    int64_t wrote_at_us;
    int64_t announced_at_us;
    uint64_t expected_moves;
    uint64_t missing_copies;
    size_t forgetful_server; /* The last on which one was missing. */
} ck_changer;

/* Whether a change in that phase has keys to copy yet. */
static inline bool has_yet_to_copy(caskit_cluster_phase phase) {
    return phase == CASKIT_CLUSTER_ANNOUNCED || phase == CASKIT_CLUSTER_FROZEN;
}

caskit_status caskit__changer_new(ck_changer **changer, caskit_client *client,
                                  const caskit_cluster_options *options, caskit_error *error);
/* Frees it, and returns `status` with its message. */
caskit_status caskit__changer_end(ck_changer *self, caskit_status status, caskit_error *error);

/* Reads all records anew, from the client's list on. CASKIT_NOT_FOUND if no member has one. */
caskit_status caskit__changer_survey(ck_changer *self);

/* CASKIT_OK if the server has answered, with no record or with one of that cluster for itself. */
caskit_status caskit__changer_check_holder(ck_changer *self, const ck_server_record *server_record,
                                           uint64_t cluster, caskit_error *error);

/* These three are about the servers of a layout that are not gone, and give CASKIT_CONTENTION if
 * someone else has written a record. */

/* Replaces the records that the survey has read. */
caskit_status caskit__changer_take_over(ck_changer *self, const ck_layout *layout);
/* Checks that they are still its own. About once a second it also rewrites them, as a sign of life.
 */
caskit_status caskit__changer_confirm(ck_changer *self);
caskit_status caskit__changer_advance(ck_changer *self);

/* Begins a step, or with NULL counts more keys of the present one. */
caskit_status caskit__changer_tell(ck_changer *self, const char *step, uint64_t keys);

/* Lists a server's keys in the namespace, but for the cluster's own. It sets both prefixes. */
caskit_status caskit__changer_dump(ck_changer *self, ck_key_dump *dump);

/* Both send with a deadline of their own, and return the first failure. */
caskit_status caskit__changer_send_batch(ck_changer *self, ck_request *batch);
caskit_status caskit__changer_send(ck_changer *self, size_t server, ck_request *request);

/* In checks.c. Neither leaves anything behind. */
caskit_status caskit__check_founders(ck_changer *self, const ck_layout *layout);
caskit_status caskit__check_change(ck_changer *self, const ck_layout *announced);

/* In room.c. `bytes` are those of the server's keys and of the copies together. */
caskit_status caskit__check_room(ck_changer *self, const ck_view *view, size_t server,
                                 const ck_slabs *slabs, uint64_t bytes);
caskit_status caskit__add_spare(ck_changer *self, size_t server);
caskit_status caskit__delete_spare(ck_changer *self, size_t server);

/* In no_copy.c. The check is for a server that has no key dump. */
caskit_status caskit__check_old_values(ck_changer *self, const ck_view *view, size_t server);
caskit_status caskit__note_old_values(ck_changer *self, size_t server);

/* In mover.c. */
caskit_status caskit__delete_strays(ck_changer *self, size_t server);
caskit_status caskit__copy_keys(ck_changer *self, size_t source);
/* Looks for each copy on its new server. It makes those again that are missing, and counts them. */
caskit_status caskit__verify_copies(ck_changer *self, size_t source);

/* In steps.c. Goes on from a takeover until the cluster is stable. */
caskit_status caskit__changer_finish(ck_changer *self);

/* In change.c. Takes the cluster to the members of `goal`, or with NULL aborts. */
caskit_status caskit__changer_run(ck_changer *self, const ck_layout *goal);

#endif
