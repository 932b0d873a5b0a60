/* The site's tables in SQLite: posts with a like_count, and who liked what. A failure ends the
 * program. */
#ifndef LIKES_DATABASE_H
#define LIKES_DATABASE_H

#include <caskit/shardcounter_sql.h>

#include <sqlite3.h>
#include <stdbool.h>

/* Each process opens its own. */
typedef struct database {
    sqlite3 *file;
    caskit_shardcounter_table *table;
    const caskit_shardcounter_database *callbacks; /* For the syncer and for pages. */
} database;

/* Makes the tables, with posts from 1 to `posts`. */
void database_create(const char *path, int posts);
database database_open(const char *path);
void database_close(database *self);

/* Commits a like or an unlike. False if it was so already, as after a double click. */
bool database_set_like(const database *self, int post, int user, bool likes);

/* One query for a page: sets `liked[i]` if the user likes post `first` + i. */
void database_liked_by(const database *self, int user, int first, int count, bool *liked);

/* The first cell of a query, which may take a post as ?1. */
int64_t database_number(const database *self, const char *sql, int post);

#endif
