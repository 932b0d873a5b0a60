/*
 * Counters with a database behind them. A syncer, in any process, brings the changed counters into
 * a table. A loader reads them back when memcached has lost them. shardcounter_sql.h has the
 * callbacks for SQLite, PostgreSQL, MariaDB and MySQL.
 *
 * Promises. A row ends up with all that it had, plus every add that survives in memcached, once. It
 * never falls because memcached lost something. Any number of syncers may run, crash and repeat,
 * with any lists of servers, and old values may come back: a row remembers what it has taken from
 * its last 256 shards. The cost of a step follows the changes and not the table. A row with no
 * checkpoint is a bare total, to which all live adds count as new. Counters with a lifetime are
 * refused. With `recount`, a row takes its count in place of the adds, and may fall.
 *
 * Eviction and restart. A lost shard costs its adds since the last sync. When notices of changes
 * are lost, the syncer sweeps the whole table, 1,000 rows a step. The last step also searches the
 * servers' keys for counters that have no row, or says in `missed` that it could not. A lost
 * counter gets its row's total back, from the syncer while memcached has room, or from a loader.
 *
 * Threads and fork. As for the handle. Callbacks run on the calling thread, and what they are given
 * is lent until they return.
 *
 * Round trips. A step with nothing to do: one, and one `read_cursor`. With changes: a pause of
 * 25 ms, or 125 ms before a sweep; then six, one `load` and two `commit`s; if some have no row yet,
 * six and one `load` more. A page with no misses: as for caskit_shardcounter_get_many. With misses:
 * eleven, one `read_cursor` and one `load`, however many they are. A round trip covers 1,000 keys,
 * and a callback 1,000 counters. A missing counter has 17 keys to search, but a sweep reads four
 * for an idle row. A batch that puts back vanished counters asks each server twice for its `stats`.
 */
#ifndef CASKIT_SHARDCOUNTER_SYNC_H
#define CASKIT_SHARDCOUNTER_SYNC_H

#include <caskit/shardcounter.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Takes what a callback has read. Both calls copy, and a failure also fails the callback. */
typedef struct caskit_shardcounter_rows caskit_shardcounter_rows;

/* `checkpoint` is the text that a commit gave the row, or NULL for a bare total. */
CASKIT_API void caskit_shardcounter_rows_add(caskit_shardcounter_rows *rows, caskit_bytes name,
                                             int64_t total, const char *checkpoint);
CASKIT_API void caskit_shardcounter_rows_set_cursor(caskit_shardcounter_rows *rows,
                                                    const char *cursor);

/* A row to write. */
typedef struct caskit_shardcounter_change {
    size_t struct_size;
    caskit_bytes name;
    uint64_t is_new; /* `load` found no such row. */
    int64_t total;
    int64_t gain; /* `total` less the loaded one. Adding this keeps what others add to the row. */
    const char *checkpoint; /* What the row has taken, in up to 10 KB. Store it with the total. */
    /* Set its status and message if the database cannot hold this row, and commit the others.
     * CASKIT_CONTENTION says that somebody has locked it. */
    caskit_error refusal;
    /* 1 after its counter was deleted: remove the row, or with `only_updates` its checkpoint. */
    uint64_t removes;
} caskit_shardcounter_change;

/*
 * One table, which serves one family. Once it has taken an add, a sync, a delete or a load with
 * another family or another table gives CASKIT_MISMATCH. Reads must see all that has been
 * committed, so use neither a replica nor an old snapshot. A callback that fails may describe the
 * cause in `error`, and its status ends the call. A loader needs only `load`.
 */
typedef struct caskit_shardcounter_database {
    size_t struct_size;
    void *context;
    /* Adds the rows that exist among up to 1,000 distinct names. */
    caskit_status (*load)(void *context, const caskit_bytes *names, size_t count,
                          caskit_shardcounter_rows *rows, caskit_error *error);
    /* Adds the next `limit` rows in some fixed order of names: those behind `after`, or the first
     * if that is NULL. Only their names are used. */
    caskit_status (*list)(void *context, const caskit_bytes *after, size_t limit,
                          caskit_shardcounter_rows *rows, caskit_error *error);
    /* Sets the cursor, a text of any length on how far the table has got. It is "" at first. */
    caskit_status (*read_cursor)(void *context, caskit_shardcounter_rows *rows,
                                 caskit_error *error);
    /* In one transaction: replaces the cursor, and writes the rows. If the cursor is not
     * `old_cursor`, it must change nothing and return CASKIT_CONTENTION. */
    caskit_status (*commit)(void *context, const char *old_cursor, const char *new_cursor,
                            caskit_shardcounter_change *const *changes, size_t count,
                            caskit_error *error);
    /* 1 if the rows are the site's own. None is ever new, and a counter without one is left alone.
     */
    uint64_t only_updates;
    /* NULL, or adds the true total of each of these names, from the table of who liked what. One
     * that is left out has 0. The syncer then also sweeps now and then, for a fiftieth of its time.
     * From then on, a sync of the table without it gives CASKIT_MISMATCH until the cursor is "".
     */
    caskit_status (*recount)(void *context, const caskit_bytes *names, size_t count,
                             caskit_shardcounter_rows *rows, caskit_error *error);
    /* NULL, or as `list` for the distinct names in that table, which may have no row yet. */
    caskit_status (*list_source)(void *context, const caskit_bytes *after, size_t limit,
                                 caskit_shardcounter_rows *rows, caskit_error *error);
} caskit_shardcounter_database;
#define CASKIT_SHARDCOUNTER_DATABASE(...) CASKIT_STRUCT(caskit_shardcounter_database, __VA_ARGS__)

typedef struct caskit_shardcounter_sync_options {
    size_t struct_size;
    /* 1 leaves a counter that has vanished whole to the loaders. By default the syncer puts it
     * back, as long as a quarter of its servers' memory has never been used. */
    uint64_t leave_missing;
    /* Told of each counter that cannot be synced: it has a lifetime or is damaged, or the database
     * cannot hold it. Its adds stay in memcached, and later steps try it again. */
    void (*on_refused)(void *context, caskit_bytes name, const caskit_error *cause);
    void *context;
    /* 1 ends the report in `missed` of what earlier steps found. Set it for one step. */
    uint64_t accept_missed;
    uint64_t sweep; /* 1 starts a sweep. Set it for one step. */
    /* 1 moves the family to this table, and has its last one refused. Set it for one step.
     * It copies no row: without recounts, first copy the totals with their checkpoints. */
    uint64_t take_over;
} caskit_shardcounter_sync_options;
#define CASKIT_SHARDCOUNTER_SYNC_OPTIONS(...)                                                      \
    CASKIT_STRUCT(caskit_shardcounter_sync_options, __VA_ARGS__)

typedef struct caskit_shardcounter_synced {
    size_t struct_size;
    uint64_t changed; /* Counters that the change feed named. */
    uint64_t swept;   /* Rows that a sweep looked at. */
    uint64_t written; /* Rows. */
    uint64_t lost;    /* Counters of which memcached had lost all or part. */
    uint64_t refused;
    uint64_t lag_ms;   /* The age of the oldest change that the step found, when the step ended. */
    uint64_t more;     /* 1 if work is left, such as a sweep: take the next step at once. */
    uint64_t left_out; /* Vanished counters that memcached had no room for. Loaders get them. */
    /* CASKIT_STATE_LOST, with the cause, if the table may lack adds. Either counters that have no
     * row may have been missed, which arrive with their next add, or a checkpoint of format 1
     * has left out a shard that it may have had. Later steps say so too, until `accept_missed`. A
     * sweep that can search all servers also ends the first. */
    caskit_error missed;
    /* Later steps take these up. */
    uint64_t locked; /* Rows that somebody else has locked. */
    /* Recounts that this handle has made too lately: from a total of 10,000 on, it lets 10 ms pass
     * for each 1,000. */
    uint64_t postponed;
} caskit_shardcounter_synced;
#define CASKIT_SHARDCOUNTER_SYNCED() CASKIT_STRUCT(caskit_shardcounter_synced, )

/*
 * One step of a syncer. After CASKIT_OK with `more`, `refused`, `locked`, `postponed` and
 * `missed.status` at 0, the table has every add that was announced before the step. After a failure
 * it has done what it could, and can be repeated. `options` and `synced` may be NULL.
 */
CASKIT_API caskit_status caskit_shardcounter_sync(caskit_shardcounter *counters,
                                                  const caskit_shardcounter_database *database,
                                                  const caskit_shardcounter_sync_options *options,
                                                  caskit_shardcounter_synced *synced,
                                                  caskit_error *error);

/*
 * As caskit_shardcounter_get_many, but each total is the database's plus later adds. The misses
 * among each 1,000 names go to one `load`: counters that are missing, flagged, or were never
 * compared with their row. A name with neither a counter nor a row has the total 0. A counter
 * with a lifetime gets CASKIT_MISMATCH. One whose server is down gets its row's total, and
 * `behind`.
 */
CASKIT_API caskit_status caskit_shardcounter_get_or_load(
    caskit_shardcounter *counters, const caskit_shardcounter_database *database,
    const caskit_bytes *names, size_t count, caskit_shardcounter_total *totals,
    caskit_error *error);

/*
 * The same in two halves, for a program that cannot wait for its database in a callback. The first
 * gives each miss the status CASKIT_NOT_FOUND. Read their rows after it has returned, and pass the
 * same names and totals to the second, with a `load` that hands out those rows. A counter that was
 * lost again in between gets CASKIT_CONTENTION.
 */
CASKIT_API caskit_status caskit_shardcounter_find_misses(caskit_shardcounter *counters,
                                                         const caskit_bytes *names, size_t count,
                                                         caskit_shardcounter_total *totals,
                                                         caskit_error *error);
CASKIT_API caskit_status caskit_shardcounter_load_misses(
    caskit_shardcounter *counters, const caskit_shardcounter_database *database,
    const caskit_bytes *names, size_t count, caskit_shardcounter_total *totals,
    caskit_error *error);

/*
 * Deletes counters, each in one step: an add that ended before the call is gone, and one that
 * begins after it counts from 0. The keys are removed unless adds keep coming. It is safe to
 * repeat, and should be repeated after a failure, since a shard that was to be removed is never
 * reported lost.
 *
 * `database` may be NULL. But a synced counter needs it, or would come back from its row. The row
 * is set to 0, and then removed if it is caskit's and no add has come meanwhile.
 */
CASKIT_API caskit_status caskit_shardcounter_delete(caskit_shardcounter *counters,
                                                    const caskit_shardcounter_database *database,
                                                    const caskit_bytes *names, size_t count,
                                                    caskit_error *error);

#ifdef __cplusplus
}
#endif

#endif
