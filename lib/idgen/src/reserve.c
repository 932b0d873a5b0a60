/* Reserving a block from memcached, under either guard. */
#include "clock_jump.h"
#include "handle.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/task.h>

#include <inttypes.h>

enum {
    /* Writes in doubt that one reservation throws away before it gives up. */
    MAX_DOUBTS = 3
};

typedef struct block_request {
    const caskit_idgen *ids;
    id_demand demand;
    uint64_t used_below; /* The end of this handle's last block. */
    id_span range;       /* Durable: fresh from the source, and not yet offered to memcached. */
    int64_t accepted_ms; /* A reading of this host's clock that the servers did not refute. */

    /* What the last step found. */
    clock_jump suspect; /* Zeros if there is none. */
    id_span block;
    uint64_t wait_ms;
    uint64_t stored_end;
} block_request;

void caskit__reservation_begin(id_reservation *self, const caskit_idgen *ids) {
    self->ids = ids;
    self->credit_us = 2 * (int64_t)ids->options.max_skew_ms * 1000;
    caskit__call_begin(&self->call, ids->client);
}

bool caskit__reservation_pause(id_reservation *self, int64_t duration_us) {
    int64_t excused_us = CK_MIN(duration_us, self->credit_us);
    if (duration_us - excused_us >= caskit__call_left_us(&self->call)) {
        return false;
    }
    self->credit_us -= excused_us;
    self->call.deadline_us += excused_us;
    caskit__sleep_us(self->ids->client, duration_us);
    return true;
}

static caskit_status load(id_sequence *sequence, block_request *request, const ck_step *step,
                          caskit_error *error) {
    id_settings ours = {request->ids->options.bits, request->ids->options.max_skew_ms};
    *sequence = (id_sequence){.settings = ours};
    request->block = (id_span){0};
    request->wait_ms = 0;
    request->suspect = (clock_jump){0};
    CK_TRY(caskit__sequence_load(sequence, &step->current, error));
    request->stored_end = sequence->unused.end;
    return caskit__sequence_check(&sequence->settings, &ours, error);
}

static void save(const id_sequence *sequence, ck_step *step) {
    caskit__sequence_encode(step->out, sequence);
    caskit__step_write(step, 0);
}

/* After a loss, the handle still knows its own last ID. */
static clock_jump jump_to(int64_t now_ms, const block_request *request,
                          const id_sequence *sequence) {
    const caskit_idgen_options *options = &request->ids->options;
    uint64_t last = CK_MAX(sequence->unused.next, request->used_below);
    int64_t last_ms =
        last ? caskit__sequence_time_ms(last, options->bits) - (int64_t)options->clock_offset_ms
             : 0;
    return (clock_jump){CK_MAX(last_ms, request->accepted_ms), now_ms,
                        sequence->unused.next == 0 && request->accepted_ms == 0};
}

/* An `add` can land long after its clock reading, so it stores only a marker. The floor comes
 * from a reading taken while that marker was certainly there. */
static caskit_status clock_step(void *context, ck_step *step, caskit_error *error) {
    block_request *request = context;
    id_sequence sequence;
    CK_TRY(load(&sequence, request, step, error));
    uint64_t before = sequence.unused.next;
    if (step->current.exists) {
        clock_jump jump = jump_to(step->now_ms, request, &sequence);
        int64_t id_time_ms = step->now_ms + (int64_t)request->ids->options.clock_offset_ms;
        CK_TRY(caskit__sequence_cut_by_clock(&sequence, request->demand, id_time_ms,
                                             &request->block, &request->wait_ms, error));
        if (caskit__jump_is_suspect(request->ids, jump)) {
            request->suspect = jump;
            request->block = (id_span){0};
            return CASKIT_OK;
        }
    }
    if (!step->current.exists || sequence.unused.next != before) {
        save(&sequence, step);
    }
    return CASKIT_OK;
}

static caskit_status durable_step(void *context, ck_step *step, caskit_error *error) {
    block_request *request = context;
    id_sequence sequence;
    CK_TRY(load(&sequence, request, step, error));
    id_span range = request->range;
    if (range.end != 0 && range.next < sequence.unused.end) {
        /* A rival has stored a later range meanwhile, so ours is for us alone. */
        request->block = caskit__span_cut(&range, request->demand);
        return CASKIT_OK;
    }
    if (range.end != 0) {
        sequence.unused = range;
    }
    request->block = caskit__span_cut(&sequence.unused, request->demand);
    if (request->block.end != 0) {
        save(&sequence, step);
    }
    return CASKIT_OK;
}

static caskit_status run_step(id_reservation *self, ck_step_fn step, block_request *request) {
    ck_update update = {
        .kind = &caskit__id_kind,
        .step = step,
        .context = request,
        /* Others may have drawn on a range that was stored and then lost. */
        .repeatable = request->range.end == 0,
        /* In a shared write, the marker and the floor could go out in one `add`. */
        .unshared = true,
    };
    return caskit__update(&self->call, &self->ids->key, &update);
}

static caskit_status reserve_by_clock(id_reservation *self, block_request *request) {
    for (;;) {
        CK_TRY(run_step(self, clock_step, request));
        if (request->block.end != 0) {
            return CASKIT_OK;
        }
        if (request->suspect.to_ms != 0) {
            CK_TRY(caskit__jump_check(self->ids, &self->call, request->suspect,
                                      &request->accepted_ms));
        } else if (!caskit__reservation_pause(self, (int64_t)request->wait_ms * 1000)) {
            return CK_FAIL(&self->call.error, CASKIT_CONTENTION,
                           "no IDs came free in time: memcached keeps losing them, or others take "
                           "them faster than the clock makes room");
        }
    }
}

typedef struct range_call {
    const caskit_idgen_options *options;
    uint64_t count;
    uint64_t first;
    caskit_status status;
    caskit_error cause;
} range_call;

static void call_for_range(void *argument) {
    range_call *call = argument;
    call->status = call->options->take_range(call->options->range_context, call->count,
                                             &call->first, &call->cause);
}

static caskit_status ask_callback(const caskit_idgen_options *options, id_demand demand,
                                  id_span *range, caskit_error *error) {
    range_call call = {options, demand.count, .cause.message = "it gave no cause"};
    caskit__call_back(call_for_range, &call);
    if (call.status != CASKIT_OK) {
        return CK_FAIL(error, CASKIT_IO_ERROR, "the range callback failed: %.400s",
                       call.cause.message);
    }
    uint64_t first = call.first;
    if (first == 0) {
        return CK_FAIL(error, CASKIT_IO_ERROR, "the range callback gave 0, and IDs begin at 1");
    }
    if (first < demand.least) {
        return CK_FAIL(error, CASKIT_STATE_LOST,
                       "the range callback gave %" PRIu64 ", but IDs below %" PRIu64
                       " may be in use",
                       first, demand.least);
    }
    *range = (id_span){first, first + demand.count};
    return CASKIT_OK;
}

static caskit_status take_range(id_reservation *self, id_demand demand, id_span *range) {
    const caskit_idgen *ids = self->ids;
    int64_t left_us = caskit__call_left_us(&self->call);
    CK_TRY(ids->options.take_range ? ask_callback(&ids->options, demand, range, &self->call.error)
                                   : caskit__id_file_take(&ids->file, &self->call, demand, range));
    /* A slow disk or database must not leave too little time to use what it gave. */
    self->call.deadline_us = caskit__monotonic_us(ids->client) + left_us;
    uint64_t limit = UINT64_C(1) << ids->options.bits;
    if (range->next >= limit - demand.spare) {
        return CK_FAIL(&self->call.error, CASKIT_OVER_LIMIT,
                       "the IDs of %" PRIu64 " bits are used up", ids->options.bits);
    }
    range->end = CK_MIN(range->end, limit);
    return CASKIT_OK;
}

static caskit_status reserve_durable(id_reservation *self, block_request *request) {
    const caskit_idgen *ids = self->ids;
    CK_TRY(run_step(self, durable_step, request));
    /* The source gave these out before we heard of them, so it must be past them. */
    id_demand beyond = {.least = CK_MAX(request->stored_end, request->used_below)};
    if (request->block.end != 0) {
        /* Takes nothing, but tells of a lost file now rather than at the range's end. */
        return ids->options.take_range
                   ? CASKIT_OK
                   : caskit__id_file_take(&ids->file, &self->call, beyond, &request->range);
    }
    beyond.spare = request->demand.spare;
    beyond.count = CK_MAX(request->demand.count, ids->options.range_size);
    CK_TRY(take_range(self, beyond, &request->range));
    return run_step(self, durable_step, request);
}

caskit_status caskit__reserve(id_reservation *self, id_demand demand, id_span *block) {
    const caskit_idgen *ids = self->ids;
    for (int doubts = 1;; doubts++) {
        block_request request = {.ids = ids, .demand = demand, .used_below = demand.least};
        request.demand.least = CK_MAX(demand.least, ids->options.start);
        caskit_status status =
            uses_clock(ids) ? reserve_by_clock(self, &request) : reserve_durable(self, &request);
        *block = request.block;
        if (status != CASKIT_OUTCOME_UNKNOWN) {
            return status;
        }
        /* What is in doubt is only a gap, so for the caller nothing was applied. */
        if (doubts == MAX_DOUBTS || caskit__call_left_us(&self->call) <= 0) {
            return CASKIT_UNAVAILABLE;
        }
    }
}
