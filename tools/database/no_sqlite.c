/* For a build without SQLite: every URL of that database is refused. */
#include "database/driver.h"

static const char *find_fault(const char *url) {
    (void)url;
    return "this caskit was built without SQLite; build it with -Dsqlite=enabled";
}

const database_driver sqlite_driver = {.find_fault = find_fault};
