/*
 * A cluster: servers that each hold a record of who the members are, so that members can be added
 * and removed while clients work. Each namespace has its own. With no record, a client just uses
 * its list.
 *
 * Promises. Clients agree on where each key lives, however they spell their lists, and one member
 * is enough to find the others. A change loses, doubles and brings back no acknowledged write.
 * Calls on keys that stay go on. Calls on keys that move wait, and fail with CASKIT_UNAVAILABLE if
 * their time runs out. A write that was held up on its way, or the first on a connection
 * that was idle for 2 s, can meet the copy, and then gives CASKIT_OUTCOME_UNKNOWN. A change that
 * was stopped is completed by running it again, and can be aborted until all is copied. Two at once
 * do no harm.
 *
 * Eviction and restart. A lost or outdated record is put back from the other members. If all have
 * lost theirs, a client puts back its own only if it surely has missed no change, as one that calls
 * every second, and lacks the option `cluster`. Any other that knew the cluster fails with
 * CASKIT_UNAVAILABLE until such a client or `init` has stored a record. Its write that had gone out
 * already gives CASKIT_OUTCOME_UNKNOWN.
 *
 * Threads and fork. As for the client. These calls block: init, change and dissolve for 2 s or
 * more.
 *
 * Round trips. A client reads the record on each new connection, and about once a second.
 */
#ifndef CASKIT_CLUSTER_H
#define CASKIT_CLUSTER_H

#include <caskit/client.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Within an epoch, each comes after those above it. The numbers are stored, and fixed. */
typedef enum caskit_cluster_phase {
    CASKIT_CLUSTER_CLEANING = 0, /* In full service, while old copies are being deleted. */
    CASKIT_CLUSTER_STABLE = 1,
    CASKIT_CLUSTER_ANNOUNCED = 2, /* From here on, calls on keys that move wait. */
    CASKIT_CLUSTER_FROZEN = 3,
    CASKIT_CLUSTER_COPIED = 4,
    CASKIT_CLUSTER_ABORTING = 5,
} caskit_cluster_phase;

/* A fixed lower-case name, such as "frozen". */
CASKIT_API const char *caskit_cluster_phase_name(uint64_t phase);

/*
 * Makes the servers of the client's list a cluster. Their keys stay where they are, so spell the
 * list as the clients so far have: it refuses one by which the keys are plainly misplaced. If they
 * are that cluster already, it mends the records.
 */
CASKIT_API caskit_status caskit_cluster_init(caskit_client *client, caskit_error *error);

typedef struct caskit_cluster_info {
    size_t struct_size;
    uint64_t id;
    uint64_t epoch; /* From 1. Each change raises it, also one that is aborted. */
    uint64_t phase; /* A caskit_cluster_phase. */
} caskit_cluster_info;
#define CASKIT_CLUSTER_INFO() CASKIT_STRUCT(caskit_cluster_info, )

typedef struct caskit_cluster_server {
    size_t struct_size;
    const char *name;
    uint64_t index;  /* As for caskit_client_server_name. */
    uint64_t member; /* 1 if it holds keys now. */
    uint64_t stays;  /* 1 if it does when any change has ended. */
    /* CASKIT_OK if it has the cluster's record. Otherwise CASKIT_UNAVAILABLE, CASKIT_NOT_FOUND,
     * CASKIT_CORRUPT_VALUE, or CASKIT_MISMATCH for an older or a foreign record. */
    caskit_error problem;
    uint64_t has_no_dump; /* 1 if it will not list its keys, so that a change needs `no_copy`. */
} caskit_cluster_server;

typedef void (*caskit_cluster_server_fn)(void *context, const caskit_cluster_server *server);

/* Reads the records and writes nothing. It reports the cluster's servers, and then any of the
 * client's list that belongs to another, or wrongly takes itself for a member. CASKIT_NOT_FOUND if
 * no member has a record. `info` then has what a removed server remembers, if one does. */
CASKIT_API caskit_status caskit_cluster_show(caskit_client *client, caskit_cluster_info *info,
                                             caskit_cluster_server_fn on_server, void *context,
                                             caskit_error *error);

/* What a change will do on one server, counted before it begins. */
typedef struct caskit_cluster_load {
    size_t struct_size;
    const char *name;
    uint64_t keys; /* Those that it owns now. */
    uint64_t leaving_keys;
    uint64_t leaving_bytes;
    uint64_t arriving_keys;
    uint64_t arriving_bytes;
    uint64_t stray_keys; /* Of this namespace, but not its own. They are deleted. */
} caskit_cluster_load;

typedef struct caskit_cluster_progress {
    size_t struct_size;
    /* "checking", "announcing", "clearing", "freezing", "copying", "verifying", "switching",
     * "cleaning", or "waiting" while another changer is at work. */
    const char *step;
    uint64_t done;  /* Keys, so far in this step. */
    uint64_t total; /* About as many as the step will have; 0 if that is not known. */
} caskit_cluster_progress;

typedef struct caskit_cluster_options {
    size_t struct_size;
    /* 1 makes all checks and reports the loads, and changes nothing. */
    uint64_t dry_run;
    /* A list of servers that you know to be stopped, and to be empty if they return. Their keys are
     * lost. One that is merely cut off would go on serving the clients that can reach it. */
    const char *dead;
    void (*on_load)(void *context, const caskit_cluster_load *load);
    /* Any status but CASKIT_OK stops the call where it is, as a crash would. */
    caskit_status (*on_progress)(void *context, const caskit_cluster_progress *progress);
    void *context;
    /* 1 copies nothing: the keys that move are lost, held locks too. It needs no key dump. A server
     * that has none and has lost keys in this way must be emptied before it can gain any. */
    uint64_t no_copy;
} caskit_cluster_options;
#define CASKIT_CLUSTER_OPTIONS(...) CASKIT_STRUCT(caskit_cluster_options, __VA_ARGS__)

typedef struct caskit_cluster_changed {
    size_t struct_size;
    uint64_t epoch;
    uint64_t moved_keys; /* By this call. In a dry run, those that would move. */
    uint64_t moved_bytes;
    uint64_t freeze_ms; /* From this call's announcement to its switch; 0 if it made none. */
} caskit_cluster_changed;
#define CASKIT_CLUSTER_CHANGED() CASKIT_STRUCT(caskit_cluster_changed, )

/*
 * Makes `servers` the members. Before anything changes, it refuses a newcomer that is out of reach,
 * belongs to another cluster or is a member spelled anew, a server that will not list its keys, and
 * one that has no room for the copies or would evict caskit's keys for them. It switches only when
 * it has read every copy back. If a server evicts or refuses copies, it aborts and gives
 * CASKIT_SERVER_FULL. After any other failure, keys that move stay out of service until the change
 * is run again or aborted. `options` and `changed` may be NULL.
 */
CASKIT_API caskit_status caskit_cluster_change(caskit_client *client, const char *servers,
                                               const caskit_cluster_options *options,
                                               caskit_cluster_changed *changed,
                                               caskit_error *error);

/* Goes back to the members from before an unfinished change, if there is one. CASKIT_MISMATCH if
 * all has been copied, and the change can only be completed. */
CASKIT_API caskit_status caskit_cluster_abort(caskit_client *client,
                                              const caskit_cluster_options *options,
                                              caskit_cluster_changed *changed, caskit_error *error);

/*
 * Makes a plain list of the members again. No key moves: running clients go on with those members,
 * and a new client must list them all, as they are reported to `on_server`, which may be NULL. One
 * that is out of reach is reported with that problem, and clients remove its record if it returns.
 * CASKIT_MISMATCH while a change is unfinished, and CASKIT_NOT_FOUND if there is no cluster.
 */
CASKIT_API caskit_status caskit_cluster_dissolve(caskit_client *client,
                                                 caskit_cluster_server_fn on_server, void *context,
                                                 caskit_error *error);

#ifdef __cplusplus
}
#endif

#endif
