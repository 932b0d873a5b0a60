/* The site's table of like counts in SQLite. A failure to open or read it ends the program. */
#ifndef LIKES_DATABASE_H
#define LIKES_DATABASE_H

#include <caskit/shardcounter_sql.h>

#include <sqlite3.h>

/* Each process opens its own. */
typedef struct database {
    sqlite3 *file;
    caskit_shardcounter_table *table;
    const caskit_shardcounter_database *callbacks; /* For the syncer and for pages. */
} database;

/* Makes the table if need be. */
database database_open(const char *path);
void database_close(database *self);

/* What the row says, as any report would read it. 0 for a post that has none. */
int64_t database_likes(const database *self, const char *post);

#endif
