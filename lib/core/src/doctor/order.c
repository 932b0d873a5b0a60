/* Checks that the commands of one connection take effect in the order in which they were sent. A
 * proxy that spreads them over several connections to the server lets a read overtake a write. */
#include "doctor/exam.h"

#include <caskit-private/checks.h>

#include <stdlib.h>

enum {
    /* Such a proxy sends each of its connections a share of the batch at once, so most pairs show
     * the fault. */
    PAIRS = 200,
};

/* Each `incr` has a read of the same key behind it. Both have a reply, so a write that fails is not
 * taken for one that is late. */
typedef struct order_trial {
    ck_request requests[2 * PAIRS];
    ck_buffer values[PAIRS];
} order_trial;

static void report_order(const ck_exam *exam, const order_trial *trial) {
    int compared = 0;
    int wrong = 0;
    for (size_t i = 0; i < PAIRS; i++) {
        const ck_request *write = &trial->requests[2 * i];
        const ck_request *read = write + 1;
        uint64_t seen;
        if (write->reply == CK_DONE && read->reply == CK_DONE) {
            compared++;
            wrong += !caskit__parse_uint(caskit__buffer_bytes(read->into), &seen) ||
                     seen != write->number;
        }
    }
    if (compared == 0) {
        caskit__exam_report(exam, "order", CASKIT_FINDING_UNFIT, CK_ADVICE_USE_MEMCACHED,
                            "a new number could not be raised and read back");
        return;
    }
    caskit__exam_report(exam, "order", wrong ? CASKIT_FINDING_UNFIT : CASKIT_FINDING_OK,
                        "set server_connections to 1 in twemproxy, give any other proxy one "
                        "connection to each server, or list the servers behind it instead",
                        "%d of %d reads were out of order with the writes around them", wrong,
                        compared);
}

void caskit__exam_order(const ck_exam *exam, const ck_key *key) {
    /* It keeps its length as it grows, so a full server need not find room for it again. */
    ck_request create = {.command = {.verb = CK_ADD, .key = key, .value = CASKIT_STR("1000")},
                         .exptime = CK_SCRATCH_TTL_S};
    order_trial *trial = calloc(1, sizeof *trial);
    for (size_t i = 0; trial && i < PAIRS; i++) {
        trial->requests[2 * i].command = (ck_command){.verb = CK_INCR, .key = key, .delta = 1};
        trial->requests[2 * i + 1].command = (ck_command){.verb = CK_GETS, .key = key};
        trial->requests[2 * i + 1].into = &trial->values[i];
    }
    ck_fault fault = {.cause = "out of memory"};
    if (trial && caskit__exam_send(exam, &exam->endpoints, &create, 1, &fault) &&
        caskit__exam_send(exam, &exam->endpoints, trial->requests, CK_COUNT(trial->requests),
                          &fault)) {
        report_order(exam, trial);
    } else {
        caskit__exam_report(exam, "order", CASKIT_FINDING_UNFIT, CK_ADVICE_CHECK_SERVER, "%s",
                            fault.cause);
    }
    for (size_t i = 0; trial && i < PAIRS; i++) {
        caskit__buffer_free(&trial->values[i]);
    }
    free(trial);
}
