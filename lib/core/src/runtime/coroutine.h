/* A function on a stack of its own, which can stop in the middle and go on later. */
#ifndef CASKIT_RUNTIME_COROUTINE_H
#define CASKIT_RUNTIME_COROUTINE_H

#include <stddef.h>

typedef struct ck_coroutine ck_coroutine;

/* NULL when out of memory. Only the part of the stack that is used takes up any. */
ck_coroutine *caskit__coroutine_new(size_t stack_size);
void caskit__coroutine_free(ck_coroutine *self);

/* Makes the next resume begin with `entry`, which must never return. What the coroutine was doing
 * is dropped. */
void caskit__coroutine_reset(ck_coroutine *self, void (*entry)(void *), void *argument);

/* Runs it until it yields. */
void caskit__coroutine_resume(ck_coroutine *self);
/* From inside: returns from the resume. */
void caskit__coroutine_yield(ck_coroutine *self);

#endif
