/* Keeps a reading of the server's clock on each link that carries TTLs: see server_clock.h. */
#include "client/dispatch.h"

#include <caskit-private/checks.h>

#include <stdlib.h>

enum {
    /* A proxy may hang up on `stats`, which looks like any broken link until it keeps happening. */
    MAX_FAILURES = 4,
    ASK_AGAIN_US = 60000000,
};

typedef struct clock_request {
    ck_request request;
    ck_buffer lines;
} clock_request;

static bool gives_no_clock(const caskit_client *client, size_t server, ck_moment now) {
    return now.monotonic_us < client_server(client, server)->no_clock_until_us;
}

bool caskit__link_lacks_clock(const ck_call *call, const ck_link *link, bool has_ttls) {
    /* A link of this call's own is as new as the call can get one. */
    if ((!has_ttls && !link->carries_ttls) || link->id > call->links_before) {
        return false;
    }
    ck_moment now = moment_now(&call->client->system);
    return !caskit__server_clock_known(&link->clock, now) &&
           !caskit__server_clock_young(&link->clock, now) &&
           !gives_no_clock(call->client, link->server, now);
}

void caskit__link_date_requests(const ck_call *call, ck_link *link, ck_request *first) {
    ck_moment now = moment_now(&call->client->system);
    link->carries_ttls = true;
    if (!caskit__server_clock_known(&link->clock, now) &&
        gives_no_clock(call->client, link->server, now)) {
        return;
    }
    for (ck_request *request = first; request; request = request->next_on_link) {
        if (has_ttl(&request->command)) {
            request->exptime =
                caskit__server_clock_exptime(&link->clock, now, request->command.ttl_ms);
        }
    }
}

/* Returns whether this caller is the one to read the clock of the delivery's link. */
static bool claim_reading(const ck_call *call, const ck_delivery *delivery) {
    ck_link_set *links = call->session->links;
    pthread_mutex_lock(&links->mutex);
    ck_link *link = links->current[delivery->server];
    bool claimed = link && link->id == delivery->link_id && !link->clock_asked;
    if (claimed) {
        ck_moment now = moment_now(links->system);
        link->clock_asked = true;
        claimed = caskit__server_clock_readable(&link->clock, now) &&
                  !gives_no_clock(call->client, link->server, now);
    }
    pthread_mutex_unlock(&links->mutex);
    return claimed;
}

static void keep_reading(ck_link_set *links, const ck_request *request, int64_t server_s) {
    pthread_mutex_lock(&links->mutex);
    ck_link *link = links->current[request->server];
    if (link && link->id == request->link_id) {
        link->clock.server_s = server_s;
    }
    pthread_mutex_unlock(&links->mutex);
}

static void take_reading(ck_call *call, const ck_request *request) {
    caskit_client *client = call->client;
    size_t server = request->server;
    bool answered = request->reply == CK_DONE;
    int64_t server_s =
        answered ? caskit__server_clock_parse(caskit__buffer_bytes(request->into)) : 0;
    if (server_s != 0) {
        client_server(client, server)->clock_failures = 0;
        keep_reading(call->session->links, request, server_s);
        return;
    }
    bool refused = (request->reply == CK_REFUSED || request->reply == CK_LOST) &&
                   !call->session->deliveries[server]->fault.timed_out;
    if (answered || (refused && ++client_server(client, server)->clock_failures >= MAX_FAILURES)) {
        client_server(client, server)->no_clock_until_us =
            system_now_us(&client->system) + ASK_AGAIN_US;
    }
}

/* It comes after the caller's own requests, which thus never fail for want of it. */
void caskit__links_read_clocks(ck_call *call, const ck_delivery *deliveries) {
    clock_request *readings = NULL;
    size_t count = 0;
    for (const ck_delivery *each = deliveries; each; each = each->next) {
        if (!each->wants_clock || each->failed || !claim_reading(call, each)) {
            continue;
        }
        readings = readings ? readings : calloc(call->session->delivery_count, sizeof *readings);
        if (!readings) {
            return;
        }
        readings[count].request = (ck_request){
            .next = count > 0 ? &readings[count - 1].request : NULL,
            .command = {.verb = CK_STATS, .token.link_id = each->link_id},
            .into = &readings[count].lines,
            .server = (uint32_t)each->server,
        };
        count++;
    }
    if (count > 0) {
        caskit__dispatch_aside(call, &readings[count - 1].request,
                               call->deadline_us - caskit__call_left_us(call) / 2);
    }
    for (size_t i = 0; i < count; i++) {
        take_reading(call, &readings[i].request);
        caskit__buffer_free(&readings[i].lines);
    }
    free(readings);
}
