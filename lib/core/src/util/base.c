#include <caskit-private/checks.h>

#include <string.h>

caskit_bytes caskit_str(const char *text) {
    return (caskit_bytes){text, text ? strlen(text) : 0};
}

const char *caskit_status_name(caskit_status status) {
    static const char *const names[] = {
        [CASKIT_OK] = "ok",
        [CASKIT_INVALID_ARGUMENT] = "invalid_argument",
        [CASKIT_UNAVAILABLE] = "unavailable",
        [CASKIT_OUTCOME_UNKNOWN] = "outcome_unknown",
        [CASKIT_CONTENTION] = "contention",
        [CASKIT_NOT_FOUND] = "not_found",
        [CASKIT_STATE_LOST] = "state_lost",
        [CASKIT_MISMATCH] = "mismatch",
        [CASKIT_CORRUPT_VALUE] = "corrupt_value",
        [CASKIT_SERVER_FULL] = "server_full",
        [CASKIT_OVER_LIMIT] = "over_limit",
        [CASKIT_NO_MEMORY] = "no_memory",
        [CASKIT_IO_ERROR] = "io_error",
        [CASKIT_CANCELLED] = "cancelled",
    };
    return (size_t)status < CK_COUNT(names) ? names[status] : "unknown_status";
}

const char *caskit_version(void) {
    return CASKIT_VERSION;
}
