/* Proxies pass on the client's own headers and query, so nothing is read from those but what the
 * configuration names. */
#include "forward_auth.h"

#include "cli/quantity.h"
#include "limit_call.h"

#include <string.h>

/* Goes before the address of a client that lacks the subject's header. */
#define ANONYMOUS "anonymous "

enum {
    ADDRESS_SIZE = 128
};

/* An application may take either of two values, so a client could spend one and use the other. */
static bool read_header(http_request *request, const char *name, caskit_bytes *value) {
    size_t count = 0;
    *value = name ? http_header(request, name, &count) : (caskit_bytes){0};
    value->data = value->size > 0 ? value->data : NULL;
    return count < 2 || http_fail(request, 400, "the header %s is given twice", name);
}

static bool read_cost(http_request *request, call_subject *into) {
    caskit_bytes value;
    into->cost = into->limit->cost;
    if (!read_header(request, into->limit->cost_header, &value)) {
        return false;
    }
    return !value.data || (quantity_parse_digits(value, &into->cost) && into->cost > 0) ||
           http_fail(request, 400, "the header %s must be a whole number above 0",
                     into->limit->cost_header);
}

static bool read_plan(http_request *request, call_subject *into) {
    caskit_bytes value;
    bool ok = read_header(request, into->limit->plan_header, &value);
    const name_entry *plan = ok ? name_table_find(&into->limit->plans, value) : NULL;
    into->plan = caskit_str(plan ? plan->name : NULL);
    return ok;
}

static bool add_subject(limit_call *to, http_request *request, call_subject subject) {
    const serve_limit *limit = subject.limit;
    if (limit->has_slots) {
        return http_fail(request, 500, NO_SLOTS_FOR_PROXIES);
    }
    if (!read_cost(request, &subject) || !read_plan(request, &subject) ||
        !read_header(request, limit->subject_header, &subject.subject)) {
        return false;
    }
    /* No header can name another client's anonymous subject, and so spend its quota. */
    bool has_header =
        subject.subject.data && (subject.subject.size < strlen(ANONYMOUS) ||
                                 memcmp(subject.subject.data, ANONYMOUS, strlen(ANONYMOUS)) != 0);
    char by_address[sizeof ANONYMOUS + CASKIT_RATELIMIT_ADDRESS_SUBJECT_SIZE] = ANONYMOUS;
    char *network = by_address + strlen(ANONYMOUS);
    if (limit->has_one_subject) {
        subject.subject = caskit_str("all");
    } else if (!has_header) {
        if (caskit_ratelimit_address_subject(network, subject.address, NULL) != CASKIT_OK) {
            return http_fail(request, 400,
                             "the proxy must send the client's address in X-Forwarded-For");
        }
        subject.subject = caskit_str(limit->subject_header ? by_address : network);
    }
    return limit_call_add(to, &subject);
}

static void find_client(const serve_config *config, http_request *request,
                        char address[ADDRESS_SIZE]) {
    caskit_bytes peer = http_peer(request);
    /* A unix socket's peer has no address that a list could name. Its file says who may connect. */
    uint64_t proxy_count = config->proxies && peer.size == 0 ? 1 : config->proxy_count;
    caskit_bytes client = caskit_ratelimit_client_address(
        peer, http_header(request, "X-Forwarded-For", NULL), proxy_count, config->proxies);
    snprintf(address, ADDRESS_SIZE, "%.*s", (int)client.size, (const char *)client.data);
}

void forward_auth(service *owner, http_request *request, const char *names,
                  unsigned refusal_status) {
    char address[ADDRESS_SIZE];
    find_client(owner->config, request, address);
    /* Some proxies add the client's path. */
    const char *end = names + strcspn(names, "/");
    size_t count = 1;
    for (const char *each = names; each < end; each++) {
        count += *each == ',';
    }
    call_order order = {.verb = CALL_HIT, .is_forwarded = true, .refusal_status = refusal_status};
    limit_call *hit = limit_call_new(owner, request, &order, count);
    if (!hit) {
        return;
    }
    for (size_t size; names <= end; names += size + 1) {
        size = strcspn(names, ",/");
        call_subject subject = {.limit = find_limit(owner, request, (caskit_bytes){names, size}),
                                .address = caskit_str(address)};
        if (!subject.limit || !add_subject(hit, request, subject)) {
            limit_call_free(hit);
            return;
        }
    }
    limit_call_start(hit);
}
