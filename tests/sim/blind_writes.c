/* Hides the replies to blind writes, as libmemcached does, so that read-backs must settle them. */
#include "world.h"

#include "client/client.h"

#include <stdlib.h>

typedef struct blind_link {
    void *inner;
    ck_shipment *shipment; /* Until it is complete. */
} blind_link;

static const ck_transport_ops *inner_ops;

static void *blind_open(void *transport, const ck_link_order *order, ck_fault *fault) {
    void *inner = inner_ops->open(transport, order, fault);
    blind_link *link = inner ? malloc(sizeof *link) : NULL;
    if (link) {
        *link = (blind_link){.inner = inner};
    }
    return link;
}

static void blind_close(void *link) {
    inner_ops->close(((blind_link *)link)->inner);
    free(link);
}

/* Nor can libmemcached see that a connection has been closed. */
static bool blind_is_open(void *link, int64_t idle_us) {
    return true;
}

static void hide_replies(blind_link *link) {
    if (!link->shipment || link->shipment->pending > 0) {
        return;
    }
    for (ck_request *request = link->shipment->first; request; request = request->next_on_link) {
        if (request->command.blind && request->reply < CK_UNSENT) {
            request->reply = CK_SENT;
            request->cause = NULL;
        }
    }
    link->shipment = NULL;
}

static void blind_submit(void *opaque, ck_shipment *shipment) {
    blind_link *link = opaque;
    link->shipment = shipment;
    inner_ops->submit(link->inner, shipment);
}

static void blind_progress(void *link, short ready, int64_t timeout_us) {
    inner_ops->progress(((blind_link *)link)->inner, ready, timeout_us);
    hide_replies(link);
}

static struct pollfd blind_watch(const void *link) {
    return inner_ops->watch(((const blind_link *)link)->inner);
}

static void blind_withdraw(void *link, ck_shipment *shipment) {
    inner_ops->withdraw(((blind_link *)link)->inner, shipment);
    hide_replies(link);
}

static void blind_abandon(void *link, ck_shipment *shipment) {
    inner_ops->abandon(((blind_link *)link)->inner, shipment);
    hide_replies(link);
}

void blind_writes_install(caskit_client *client) {
    static ck_transport_ops ops = {
        .open = blind_open,
        .is_open = blind_is_open,
        .submit = blind_submit,
        .progress = blind_progress,
        .watch = blind_watch,
        .withdraw = blind_withdraw,
        .abandon = blind_abandon,
        .close = blind_close,
    };
    inner_ops = client->blocking.transport.ops;
    ops.resolve = inner_ops->resolve;
    client->blocking.transport.ops = &ops;
}
