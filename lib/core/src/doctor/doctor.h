#ifndef CASKIT_SRC_DOCTOR_H
#define CASKIT_SRC_DOCTOR_H

#include <caskit/doctor.h>

#include <caskit-private/call.h>

typedef struct ck_exam {
    ck_call call;
    size_t server;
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

void caskit__exam_settings(ck_exam *exam);

/* The first bytes of an answer, and zeros in place of those that did not come. */
typedef struct ck_probe_answer {
    char bytes[8];
} ck_probe_answer;

/* Sends any bytes on a new connection, with no login, and waits for the client's time-out at most.
 * `over_tls` is only for a server that the list has with "tls://". */
ck_probe_answer caskit__exam_probe(const ck_exam *exam, bool over_tls, caskit_bytes request);

#endif
