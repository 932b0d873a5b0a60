#include "store/fault.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool caskit__fault(ck_fault *fault, const char *format, ...) {
    ck_fault described = {0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(described.cause, sizeof described.cause, format, arguments);
    va_end(arguments);
    *fault = described;
    return false;
}

bool caskit__fault_errno(ck_fault *fault, int cause) {
    char text[96];
    caskit__fault(fault, "%s", strerror_r(cause, text, sizeof text));
    /* A server that stops may remove its unix socket. */
    fault->refused = cause == ECONNREFUSED || cause == ENOENT;
    return false;
}
