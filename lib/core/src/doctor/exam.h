/* The examination of one server, which doctor's checks share. */
#ifndef CASKIT_DOCTOR_EXAM_H
#define CASKIT_DOCTOR_EXAM_H

#include <caskit/doctor.h>

#include <caskit-private/commands.h>

#define CK_ADVICE_USE_MEMCACHED                                                                    \
    "connect straight to one stock memcached, not to a proxy or a replica"
#define CK_ADVICE_CHECK_SERVER                                                                     \
    "see that memcached runs at this address, and has connections (-c) and memory (-m) to spare"
#define CK_ADVICE_LIST_EACH_SERVER                                                                 \
    "list each server by a name or an address of its own, with no load balancer in between"

enum {
    CK_SCRATCH_TTL_S = 60
};

typedef struct ck_exam {
    ck_call call;
    size_t server;
    ck_endpoints endpoints; /* Where the server answers. The check of addresses sets them. */
    caskit_finding_fn on_finding;
    void *context;
} ck_exam;

/* `advice` is dropped at CASKIT_FINDING_OK. Returns whether the level is below unfit. */
bool caskit__exam_report(const ck_exam *exam, const char *check, caskit_finding_level level,
                         const char *advice, const char *format, ...)
    __attribute__((format(printf, 5, 6)));

/* For the failure in the call's error, with advice that fits any. Returns false. */
bool caskit__exam_report_failure(const ck_exam *exam, const char *check, const ck_call *call);

/* The same for a failed read, whose cause it first tries to find. */
bool caskit__exam_report_unreachable(const ck_exam *exam);

/* `stored` is a key that the server has. Returns whether the level is below unfit. */
bool caskit__exam_addresses(ck_exam *exam, const ck_key *stored);

/* `key` is a scratch key that has no value yet. */
void caskit__exam_order(const ck_exam *exam, const ck_key *key);

void caskit__exam_settings(ck_exam *exam);
void caskit__exam_losses(ck_exam *exam);

/* Sends the requests in one piece on a new connection, with the client's TLS, login and time-out.
 * Returns whether each reply is CK_DONE or CK_MISSING. */
bool caskit__exam_send(const ck_exam *exam, const ck_endpoints *endpoints, ck_request *requests,
                       size_t count, ck_fault *fault);

/* The first bytes of an answer, and zeros in place of those that did not come. */
typedef struct ck_probe_answer {
    char bytes[8];
} ck_probe_answer;

/* Sends any bytes on a new connection, with no login, and waits for the client's time-out at most.
 * `over_tls` is only for a server that the list has with "tls://". */
ck_probe_answer caskit__exam_probe(const ck_exam *exam, bool over_tls, caskit_bytes request);

#endif
