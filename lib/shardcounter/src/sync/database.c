#include "sync/database.h"

#include "handle.h"

#include <caskit-private/task.h>

#include <string.h>

/* The form of `load`, `recount`, `list` and `list_source`. */
typedef caskit_status (*query_fn)(void *context, const caskit_bytes *names, size_t count,
                                  caskit_shardcounter_rows *rows, caskit_error *error);

/* One call of a callback: its arguments, and the place for what it reads. */
struct caskit_shardcounter_rows {
    const caskit_shardcounter_database *database;
    query_fn query;            /* NULL to read the cursor, or to commit. */
    const caskit_bytes *names; /* For `list`, the name to go on from. */
    size_t count;
    const char *old_cursor;
    const char *new_cursor;
    caskit_shardcounter_change *const *changes;

    loaded_row *loaded;
    int64_t *recounted;
    listed_names *listed;
    ck_buffer *cursor;
    caskit_status status;
    caskit_error error;
    caskit_error misuse;
};

void caskit__listed_add(listed_names *listed, caskit_bytes name) {
    caskit__buffer_append(&listed->bytes, name.data, name.size);
    caskit__names_add(&listed->names, name);
}

caskit_status caskit__listed_finish(listed_names *listed, caskit_error *error) {
    if (listed->bytes.failed || listed->names.storage.failed) {
        return CK_NO_MEMORY(error);
    }
    /* Only now have the copies stopped moving. */
    const char *next = caskit__buffer_bytes(&listed->bytes).data;
    for (size_t i = 0; i < listed->names.count; i++) {
        listed->names.at[i].data = next;
        next += listed->names.at[i].size;
    }
    return CASKIT_OK;
}

void caskit__listed_free(listed_names *listed) {
    caskit__names_free(&listed->names);
    caskit__buffer_free(&listed->bytes);
    *listed = (listed_names){0};
}

/* NULL if a database that ignores case has answered with another counter's row. */
static loaded_row *claim_row(caskit_shardcounter_rows *rows, caskit_bytes name, int64_t total) {
    size_t index = caskit__names_find(rows->names, rows->count, name);
    if (index == rows->count) {
        return NULL;
    }
    loaded_row *loaded = &rows->loaded[index];
    if (loaded->row.exists) {
        caskit__describe(&rows->misuse, CASKIT_MISMATCH, "the table has two rows of one name");
    }
    loaded->row.exists = true;
    loaded->row.total = total;
    return loaded;
}

void caskit_shardcounter_rows_add(caskit_shardcounter_rows *rows, caskit_bytes name, int64_t total,
                                  const char *checkpoint) {
    if (!name.data) {
        caskit__describe(&rows->misuse, CASKIT_INVALID_ARGUMENT, "a row's name is NULL");
    } else if (rows->loaded) {
        loaded_row *loaded = claim_row(rows, name, total);
        if (loaded && !caskit__checkpoint_decode(&loaded->row.checkpoint,
                                                 caskit_str(checkpoint ? checkpoint : ""))) {
            loaded->damage = "the row's checkpoint is damaged, or of a newer format";
        }
    } else if (rows->recounted) {
        size_t index = caskit__names_find(rows->names, rows->count, name);
        if (index < rows->count) {
            rows->recounted[index] += total;
        }
    } else if (rows->listed) {
        caskit__listed_add(rows->listed, name);
    }
}

void caskit__rows_add_bad_total(caskit_shardcounter_rows *rows, caskit_bytes name) {
    loaded_row *loaded = rows->loaded ? claim_row(rows, name, 0) : NULL;
    if (loaded) {
        loaded->damage = "the row's total is not a 64-bit integer";
    }
}

void caskit_shardcounter_rows_set_cursor(caskit_shardcounter_rows *rows, const char *cursor) {
    if (rows->cursor && cursor) {
        caskit__buffer_clear(rows->cursor);
        caskit__buffer_append(rows->cursor, cursor, strlen(cursor));
    }
}

static void run(void *argument) {
    caskit_shardcounter_rows *call = argument;
    const caskit_shardcounter_database *it = call->database;
    caskit_error *error = &call->error;
    if (call->query) {
        call->status = call->query(it->context, call->names, call->count, call, error);
    } else if (call->cursor) {
        call->status = it->read_cursor(it->context, call, error);
    } else {
        call->status = it->commit(it->context, call->old_cursor, call->new_cursor, call->changes,
                                  call->count, error);
    }
}

static caskit_status call_back(query_fn query, caskit_shardcounter_rows *call,
                               caskit_error *error) {
    call->query = query;
    caskit__call_back(run, call);
    if (call->status == CASKIT_OK) {
        call->status = call->misuse.status;
        call->error = call->misuse;
    }
    if (call->status == CASKIT_OK) {
        return CASKIT_OK;
    }
    return CK_FAIL(error, call->status, "database: %.*s", (int)sizeof call->error.message,
                   call->error.message[0] ? call->error.message : caskit_status_name(call->status));
}

caskit_status caskit__database_take(caskit_shardcounter_database *database,
                                    const caskit_shardcounter_database *given,
                                    const caskit_shardcounter *counters, caskit_error *error) {
    CK_TRY(check_can_persist(counters, error));
    CK_TRY(caskit__struct_in(database, sizeof *database, given, error));
    return database->load ? CASKIT_OK : CK_INVALID(error, "the database has no `load`");
}

caskit_status caskit__database_load(const caskit_shardcounter_database *database,
                                    const caskit_bytes *names, size_t count, loaded_row *rows,
                                    caskit_error *error) {
    /* The room for the shards is large, and mostly stays unused. */
    for (size_t i = 0; i < count; i++) {
        memset(&rows[i], 0, offsetof(loaded_row, row.checkpoint.shards));
    }
    caskit_shardcounter_rows call = {
        .database = database, .names = names, .count = count, .loaded = rows};
    return call_back(database->load, &call, error);
}

caskit_status caskit__database_recount(const caskit_shardcounter_database *database,
                                       const caskit_bytes *names, size_t count, int64_t *totals,
                                       caskit_error *error) {
    memset(totals, 0, count * sizeof *totals);
    caskit_shardcounter_rows call = {
        .database = database, .names = names, .count = count, .recounted = totals};
    return call_back(database->recount, &call, error);
}

caskit_status caskit__database_list(const caskit_shardcounter_database *database, bool in_source,
                                    const caskit_bytes *after, size_t limit, listed_names *listed,
                                    caskit_error *error) {
    caskit_shardcounter_rows call = {
        .database = database, .names = after, .count = limit, .listed = listed};
    CK_TRY(call_back(in_source ? database->list_source : database->list, &call, error));
    return caskit__listed_finish(listed, error);
}

caskit_status caskit__database_read_cursor(const caskit_shardcounter_database *database,
                                           ck_buffer *text, caskit_error *error) {
    caskit__buffer_clear(text);
    caskit_shardcounter_rows call = {.database = database, .cursor = text};
    CK_TRY(call_back(NULL, &call, error));
    caskit__buffer_append(text, "", 1);
    return text->failed ? CK_NO_MEMORY(error) : CASKIT_OK;
}

caskit_status caskit__database_commit(const caskit_shardcounter_database *database,
                                      const char *old_cursor, const char *new_cursor,
                                      caskit_shardcounter_change *const *changes, size_t count,
                                      caskit_error *error) {
    caskit_shardcounter_rows call = {.database = database,
                                     .old_cursor = old_cursor,
                                     .new_cursor = new_cursor,
                                     .changes = changes,
                                     .count = count};
    return call_back(NULL, &call, error);
}
