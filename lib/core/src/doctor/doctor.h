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

void caskit__exam_settings(ck_exam *exam);

#endif
