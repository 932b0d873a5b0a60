/* What differs between the databases. */
#ifndef TOOLS_DATABASE_DRIVER_H
#define TOOLS_DATABASE_DRIVER_H

#include <caskit/shardcounter_sql.h>

#include <stdbool.h>

typedef struct database database;

typedef struct database_driver {
    caskit_shardcounter_dialect dialect;
    caskit_shardcounter_placeholders placeholders;
    /* Why the URL cannot be used, in words that hold no part of it; or NULL. It comes first. */
    const char *(*find_fault)(const char *url);
    /* Sets `connection`, after a failure too if it needs `disconnect`. */
    caskit_status (*connect)(database *self, bool may_create, caskit_error *error);
    void (*disconnect)(void *connection);
    caskit_shardcounter_execute_fn execute; /* Its context is the database. */
} database_driver;

struct database {
    const database_driver *driver;
    char *url;
    int timeout_ms;
    void *connection;
};

extern const database_driver mysql_driver, postgresql_driver, sqlite_driver;

#define SQLITE_SCHEME "sqlite:"
#define MALFORMED_URL                                                                              \
    "the URL is malformed, and is not shown since it may hold a password; within its parts, "      \
    "write @ / ? & % as %40 %2F %3F %26 %25"

/* Describes the failure by the first line of the cause, and returns the status. */
caskit_status database_fail(caskit_error *error, caskit_status status, const char *what,
                            const char *cause);

#endif
