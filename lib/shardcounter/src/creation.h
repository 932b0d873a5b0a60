/*
 * The short way to make a counter for its first add. It takes the steps of a reconciliation, but
 * assumes that there is no base and no rival, and so leaves out the reads between them. It may give
 * up after any step, and a reconciliation then takes over.
 */
#ifndef CASKIT_SHARDCOUNTER_CREATION_H
#define CASKIT_SHARDCOUNTER_CREATION_H

#include "addition.h"
#include "base.h"

#include <caskit-private/envelope.h>

typedef struct creation {
    ck_key key;
    caskit_bytes stored_name;
    ck_envelope envelope;
    ck_buffer body;
    ck_buffer stored;
    ck_request write;
    ck_item item;
} creation;

/* Returns the first step as a list for the caller to send, or NULL when out of memory. */
ck_request *caskit__creation_begin(creation *self, const addition *add);

/* Takes the other steps. Returns true if it got as far as sending the add's request. */
bool caskit__creation_finish(creation *self, addition *add);

void caskit__creation_free(creation *self);

#endif
