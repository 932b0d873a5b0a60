/* For a build without libpq: every URL of that database is refused. */
#include "database/driver.h"

static const char *find_fault(const char *url) {
    (void)url;
    return "this caskit was built without libpq; build it with -Dlibpq=enabled";
}

const database_driver postgresql_driver = {.find_fault = find_fault};
