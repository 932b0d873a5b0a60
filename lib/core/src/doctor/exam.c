#include "doctor/exam.h"

#include <stdarg.h>
#include <stdio.h>

bool caskit__exam_report(const ck_exam *exam, const char *check, caskit_finding_level level,
                         const char *advice, const char *format, ...) {
    char detail[sizeof(caskit_error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    exam->on_finding(exam->context,
                     &CASKIT_STRUCT(caskit_finding, .level = level, .check = check,
                                    .detail = detail,
                                    .advice = level == CASKIT_FINDING_OK ? "" : advice));
    return level != CASKIT_FINDING_UNFIT;
}

bool caskit__exam_report_failure(const ck_exam *exam, const char *check, const ck_call *call) {
    return caskit__exam_report(exam, check, CASKIT_FINDING_UNFIT, CK_ADVICE_CHECK_SERVER, "%s",
                               call->error.message);
}
