/* The site's table of like counts, and how a merged total gets into it. A failure ends the program.
 */
#ifndef LIKES_DATABASE_H
#define LIKES_DATABASE_H

#include <caskit/shardcounter.h>

#include <sqlite3.h>

sqlite3 *database_open(const char *path);
void database_run(sqlite3 *database, const char *sql);

/* 0 for a post that has no row. */
int64_t database_likes(sqlite3 *database, caskit_bytes post);

/* Stores what a merge gave. A counter that memcached has lost, in part or whole, is first restored
 * from its row. Call it in a transaction; any number of mergers may, with any total, any time. */
caskit_status database_take(sqlite3 *database, caskit_shardcounter *likes, caskit_bytes post,
                            caskit_shardcounter_total merged, caskit_error *error);

#endif
