/* The SQL database that `--database` names. No message ever quotes its URL. */
#ifndef TOOLS_DATABASE_H
#define TOOLS_DATABASE_H

#include "cli/cli.h"

#include <caskit/shardcounter_sql.h>

typedef struct database database;

/* Takes the URL out of the process list, and does not connect. Reports a failure and gives NULL. */
database *database_from_options(cli_context *cli);
void database_free(database *self);

/* All but the names. */
caskit_shardcounter_table_options database_table_options(database *self);
int database_timeout_ms(const database *self);

/* Does nothing if there is a connection. `may_create` is about SQLite's file. */
caskit_status database_connect(database *self, bool may_create, caskit_error *error);
void database_disconnect(database *self);

/* A caskit_shardcounter_execute_fn. It connects if need be, but a connection that has broken stays
 * until database_disconnect, so that no transaction goes on in a new one. */
caskit_status database_execute(void *self, const char *sql, const char *const *parameters,
                               size_t count, caskit_shardcounter_result *result,
                               caskit_error *error);

#endif
