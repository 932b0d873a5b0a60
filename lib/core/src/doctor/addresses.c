/* Checks that all addresses of a name are one server. Each connection may go to any of them, so two
 * servers behind one name would each grant the same lock. */
#include "doctor/exam.h"

#include "exchange/exchange.h"
#include "store/endpoints.h"

#include <netdb.h>
#include <netinet/in.h>

typedef enum read_result {
    HAS_VALUE,
    LACKS_VALUE,
    NO_ANSWER,
} read_result;

static read_result read_at(const ck_exam *exam, const ck_endpoints *one, const ck_key *key,
                           ck_fault *fault) {
    ck_buffer value = {0};
    ck_request read = {.command = {.verb = CK_GETS, .key = key}, .into = &value};
    bool answered = caskit__exam_send(exam, one, &read, 1, fault);
    caskit__buffer_free(&value);
    return !answered ? NO_ANSWER : read.reply == CK_DONE ? HAS_VALUE : LACKS_VALUE;
}

/* `localhost` has this address too on most hosts, and memcached often listens only on the other. */
static bool is_ipv6_loopback(const struct sockaddr_storage *address) {
    return address->ss_family == AF_INET6 &&
           IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
}

bool caskit__exam_addresses(ck_exam *exam, const ck_key *stored) {
    ck_endpoints all;
    ck_fault fault;
    if (!caskit__endpoints_find(&all, &client_server(exam->call.client, exam->server)->address,
                                true, &fault)) {
        return caskit__exam_report(exam, "addresses", CASKIT_FINDING_UNFIT,
                                   "list the server by its address, or mend the resolver", "%s",
                                   fault.cause);
    }
    exam->endpoints = all;
    size_t answers = 0;
    for (size_t i = 0; all.count > 1 && i < all.count; i++) {
        ck_endpoints one = {.count = 1, .sizes = {all.sizes[i]}, .at = {all.at[i]}};
        char text[NI_MAXHOST] = "an address";
        getnameinfo((const struct sockaddr *)&all.at[i], all.sizes[i], text, sizeof text, NULL, 0,
                    NI_NUMERICHOST);
        read_result result = read_at(exam, &one, stored, &fault);
        if (result == LACKS_VALUE) {
            return caskit__exam_report(exam, "addresses", CASKIT_FINDING_UNFIT,
                                       CK_ADVICE_LIST_EACH_SERVER,
                                       "the name stands for more than one server: %s lacks a value "
                                       "that was just stored under that name",
                                       text);
        }
        if (result == NO_ANSWER && !is_ipv6_loopback(&all.at[i])) {
            caskit__exam_report(exam, "addresses", CASKIT_FINDING_NOTE,
                                "take that address off the name, unless it is the same server's",
                                "%s could not be checked: %s", text, fault.cause);
        }
        if (result == HAS_VALUE) {
            answers++;
            exam->endpoints = one;
        }
    }
    return answers < 2 || caskit__exam_report(exam, "addresses", CASKIT_FINDING_OK, "",
                                              "%zu addresses of the name are one server", answers);
}
