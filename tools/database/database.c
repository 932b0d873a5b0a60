#include "database/database.h"

#include "database/driver.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_TIMEOUT_MS = 10000
};

static const database_driver *find_driver(const char *url) {
    static const struct {
        const char *scheme;
        const database_driver *driver;
    } known[] = {
        {SQLITE_SCHEME, &sqlite_driver},     {"postgresql://", &postgresql_driver},
        {"postgres://", &postgresql_driver}, {"mysql://", &mysql_driver},
        {"mariadb://", &mysql_driver},
    };
    for (size_t i = 0; i < sizeof known / sizeof known[0]; i++) {
        if (strncmp(url, known[i].scheme, strlen(known[i].scheme)) == 0) {
            return known[i].driver;
        }
    }
    return NULL;
}

/* The process list shows the memory of the arguments as it is now. */
static void blank_argument(const char *url) {
    char *rest = strchr(url, ':') + 1;
    memset(rest, 0, strlen(rest));
}

database *database_from_options(cli_context *cli) {
    const char *url = cli_value(cli, "--database");
    const database_driver *driver = url ? find_driver(url) : NULL;
    const char *fault =
        driver ? driver->find_fault(url)
               : "give sqlite:PATH, postgresql://USER@HOST/NAME or mysql://USER@HOST/NAME";
    uint64_t timeout_ms = DEFAULT_TIMEOUT_MS;
    if (fault) {
        cli_fail(cli, CLI_USAGE, "--database: %s", fault);
        return NULL;
    }
    if (!cli_option_duration(cli, "--database-timeout", false, &timeout_ms)) {
        return NULL;
    }
    database *self = malloc(sizeof *self);
    char *copy = strdup(url);
    if (!self || !copy) {
        free(self);
        free(copy);
        cli_fail(cli, CLI_FAILED, "out of memory");
        return NULL;
    }
    *self = (database){driver, copy, timeout_ms < INT_MAX ? (int)timeout_ms : INT_MAX, NULL};
    if (driver != &sqlite_driver) {
        blank_argument(url);
    }
    return self;
}

void database_free(database *self) {
    if (self) {
        database_disconnect(self);
        free(self->url);
        free(self);
    }
}

caskit_shardcounter_table_options database_table_options(database *self) {
    return CASKIT_SHARDCOUNTER_TABLE_OPTIONS(.execute = database_execute, .context = self,
                                             .placeholders = self->driver->placeholders,
                                             .dialect = self->driver->dialect);
}

int database_timeout_ms(const database *self) {
    return self->timeout_ms;
}

caskit_status database_connect(database *self, bool may_create, caskit_error *error) {
    caskit_status status =
        self->connection ? CASKIT_OK : self->driver->connect(self, may_create, error);
    if (status != CASKIT_OK) {
        database_disconnect(self);
    }
    return status;
}

void database_disconnect(database *self) {
    if (self->connection) {
        self->driver->disconnect(self->connection);
        self->connection = NULL;
    }
}

caskit_status database_execute(void *self, const char *sql, const char *const *parameters,
                               size_t count, caskit_shardcounter_result *result,
                               caskit_error *error) {
    caskit_status status = database_connect(self, false, error);
    return status == CASKIT_OK
               ? ((database *)self)->driver->execute(self, sql, parameters, count, result, error)
               : status;
}
