#include "tap.h"

#include "client/client.h"

#include <support/process.h>

#include <stdio.h>
#include <stdlib.h>

typedef struct tap_store {
    const ck_store_ops *ops;
    void *inner;
    tap_fn on_step;
    void *context;
    _Atomic size_t steps;
} tap_store;

typedef struct tap_link {
    tap_store *tap;
    void *inner;
    const ck_key *const *keys;
    size_t key_count;
} tap_link;

static void *allocate(size_t size) {
    void *memory = calloc(1, size);
    if (!memory) {
        die("calloc");
    }
    return memory;
}

static tap_action consult(tap_store *tap, const ck_key *key, const ck_command *command) {
    return tap->on_step(tap->context, &(tap_step){tap->steps++, key, command});
}

static bool is_sent(tap_action action) {
    return action == TAP_PASS || action == TAP_LOSE_REPLY;
}

static ck_reply break_off(tap_action action, ck_io *io) {
    snprintf(io->cause, sizeof io->cause, "cut by the test");
    return action == TAP_REFUSE ? CK_REFUSED : CK_LOST;
}

static size_t tap_locate(void *store, const ck_key *key) {
    tap_store *tap = store;
    return tap->ops->locate(tap->inner, key);
}

static void *tap_connect(void *store, size_t server, ck_io *io) {
    tap_store *tap = store;
    void *inner = tap->ops->connect(tap->inner, server, io);
    if (!inner) {
        return NULL;
    }
    tap_link *link = allocate(sizeof *link);
    *link = (tap_link){.tap = tap, .inner = inner};
    return link;
}

static void tap_disconnect(void *opaque) {
    tap_link *link = opaque;
    link->tap->ops->disconnect(link->inner);
    free(link);
}

/* Held back until `collect`, so that the order of steps is the order at the servers. */
static ck_reply tap_request(void *opaque, const ck_key *const *keys, size_t count, ck_io *io) {
    (void)io;
    tap_link *link = opaque;
    link->keys = keys;
    link->key_count = count;
    return CK_DONE;
}

static ck_reply tap_collect(void *opaque, ck_found_fn on_found, void *context, ck_io *io) {
    tap_link *link = opaque;
    const ck_store_ops *ops = link->tap->ops;
    tap_action action = consult(link->tap, link->keys[0], NULL);
    if (action != TAP_PASS) {
        return break_off(action, io);
    }
    ck_reply reply = ops->request(link->inner, link->keys, link->key_count, io);
    return reply == CK_DONE ? ops->collect(link->inner, on_found, context, io) : reply;
}

static ck_reply tap_execute(void *opaque, const ck_command *command, uint64_t *number, ck_io *io) {
    tap_link *link = opaque;
    tap_action action = consult(link->tap, command->key, command);
    /* A blind write waits for its reply too, for the same reason, and the client is not told. */
    ck_command answered = *command;
    answered.blind = false;
    ck_reply reply =
        is_sent(action) ? link->tap->ops->execute(link->inner, &answered, number, io) : CK_LOST;
    if (action != TAP_PASS) {
        return break_off(action, io);
    }
    return command->blind && reply != CK_LOST ? CK_DONE : reply;
}

static ck_reply tap_stats(void *opaque, const char *group, ck_stat_fn on_stat, void *context,
                          ck_io *io) {
    tap_link *link = opaque;
    return link->tap->ops->stats(link->inner, group, on_stat, context, io);
}

static void tap_free(void *store) {
    tap_store *tap = store;
    tap->ops->free(tap->inner);
    free(tap);
}

caskit_client *tap_client(caskit_client *client, tap_fn on_step, void *context) {
    static const ck_store_ops tap_ops = {
        .locate = tap_locate,
        .connect = tap_connect,
        .disconnect = tap_disconnect,
        .request = tap_request,
        .collect = tap_collect,
        .execute = tap_execute,
        .stats = tap_stats,
        .free = tap_free,
    };
    tap_store *tap = allocate(sizeof *tap);
    *tap = (tap_store){client->ops, client->store, on_step, context, 0};
    client->ops = &tap_ops;
    client->store = tap;
    return client;
}
