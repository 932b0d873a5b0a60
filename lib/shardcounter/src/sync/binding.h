/*
 * Keeps a family to one table, or its live totals would follow the rows of each in turn.
 *
 * A table gets a tag in its cursor when it takes its first add, and syncers copy that to a key in
 * memcached, the binding. If that key is lost, any table can write it, so tags have ranks that
 * settle whose it is.
 */
#ifndef CASKIT_SHARDCOUNTER_BINDING_H
#define CASKIT_SHARDCOUNTER_BINDING_H

#include "sync/syncer.h"

/* The read of the binding, for a caller that can send it with its own. */
ck_item *caskit__binding_item(syncer *self);

/* After the cursor and that item were read: CASKIT_MISMATCH if the family is another table's. With
 * the option `take_over` it becomes this one's instead. */
caskit_status caskit__binding_check(syncer *self, caskit_error *error);

/* Reads the cursor and the binding, and checks that the table and the family belong together. */
caskit_status caskit__binding_read(syncer *self, caskit_error *error);

/* Writes the binding if it was found missing or outranked. A failure counts only in a take-over,
 * since the next step tries again. */
void caskit__binding_keep(syncer *self);

#endif
