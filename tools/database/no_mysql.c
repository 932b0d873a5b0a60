/* For a build without libmariadb: every URL of that database is refused. */
#include "database/driver.h"

static const char *find_fault(const char *url) {
    (void)url;
    return "this caskit was built without libmariadb; build it with -Dmariadb=enabled";
}

const database_driver mysql_driver = {.find_fault = find_fault};
