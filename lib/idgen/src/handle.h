/* The handle, and the reservation of a block for it. */
#ifndef CASKIT_IDGEN_HANDLE_H
#define CASKIT_IDGEN_HANDLE_H

#include "sequence.h"
#include "state_file.h"

#include <caskit-private/process_local.h>
#include <caskit-private/update.h>

struct caskit_idgen {
    caskit_client *client;
    ck_process_local block;
    caskit_idgen_options options; /* With the defaults filled in, and without the string. */
    ck_key key;
    id_file file; /* Its path is empty if there is none. */
};

static inline bool uses_clock(const caskit_idgen *ids) {
    return ids->options.max_skew_ms != 0;
}

extern const ck_kind caskit__id_kind;

typedef struct id_reservation {
    const caskit_idgen *ids;
    ck_call call;
    int64_t credit_us; /* Waiting that does not count against the deadline. */
} id_reservation;

void caskit__reservation_begin(id_reservation *self, const caskit_idgen *ids);

/* Sleeps, or returns false if that would pass the deadline. */
bool caskit__reservation_pause(id_reservation *self, int64_t duration_us);

/* Gets more IDs than the demand's `spare`, and at most its `count`. */
caskit_status caskit__reserve(id_reservation *self, id_demand demand, id_span *block);

#endif
