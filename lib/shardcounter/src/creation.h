/*
 * The short way to make a counter for its first add. It takes the steps of a reconciliation, but
 * assumes that there is no counter and no rival, and so takes several of them in each wait. It may
 * give up after any step, and a reconciliation then takes over.
 */
#ifndef CASKIT_SHARDCOUNTER_CREATION_H
#define CASKIT_SHARDCOUNTER_CREATION_H

#include "addition.h"

/* Call it after an `incr` that met no shard, or with `tries_add` to send that with the first step.
 * Returns whether it made the counter. The add's request has its last reply in either case. */
bool caskit__create(addition *add, bool tries_add);

#endif
