/*
 * The answers to hits that memcached has not judged. No I/O.
 *
 * A handle that fails open judges a hit twice, and both must allow it: by the value that it last
 * read plus the admissions which that lacks, and by all its own degraded admissions. Neither counts
 * an admission twice, so a subject within its limit passes. The second lets no process admit more
 * than the limit, however often memcached comes and goes.
 */
#ifndef CASKIT_RATELIMIT_DEGRADED_H
#define CASKIT_RATELIMIT_DEGRADED_H

#include "operation.h"

/* Gives each of a call's hits that the servers failed the decision that its limiter's `on_failure`
 * asks for. They are counted only if the whole call is allowed. */
void caskit__limit_degrade(limit_operation *const *hits, size_t count);

/* Makes a change that is no hit, such as a refund, in the local table too. */
void caskit__limit_change_locally(limit_operation *change);

#endif
