#include "database/driver.h"

#include <stdio.h>
#include <string.h>

caskit_status database_fail(caskit_error *error, caskit_status status, const char *what,
                            const char *cause) {
    error->status = status;
    snprintf(error->message, sizeof error->message, "%s: %.*s", what, (int)strcspn(cause, "\n"),
             cause);
    return status;
}
