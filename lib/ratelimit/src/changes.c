/* The calls that change a subject and judge nothing. */
#include "decide.h"
#include "degraded.h"
#include "shortcuts.h"
#include "ticket.h"

/* The holder's next hit may be judged locally while the release still waits for the server. It does
 * no harm that the table then gets the release twice. */
static void release_locally_first(limit_operation *operation) {
    if (operation->own.record.kind == RECORD_RELEASE && operation->local.table) {
        operation->own.record.id =
            caskit__hints_next_id(operation->hint.all, operation->limiter->client);
        operation->entry.member.status = CASKIT_UNAVAILABLE;
        caskit__limit_change_locally(operation);
    }
}

static caskit_status make_change(limit_operation *operation, caskit_error *error) {
    caskit_ratelimit *limiter = operation->limiter;
    ck_call call;
    caskit__call_begin(&call, limiter->client);
    release_locally_first(operation);
    if (operation->own.record.kind == RECORD_CHARGE) {
        caskit__limit_operate_restoring(&call, &operation, 1);
    } else {
        caskit__limit_operate(&call, &operation, 1);
    }
    caskit__limit_change_locally(operation);
    limit_shortcuts *shortcuts = caskit__process_local_find(&limiter->shortcuts, limiter->client);
    if (shortcuts) {
        caskit__shortcuts_forget(shortcuts, &operation->key);
    }
    return caskit__limit_end_call(&call, operation, error);
}

caskit_status caskit_ratelimit_refund(caskit_ratelimit *limiter, caskit_bytes subject,
                                      caskit_bytes admission, uint64_t *refunded,
                                      caskit_error *error) {
    limit_operation operation;
    CK_TRY(caskit__limit_prepare(&operation, limiter, subject, RECORD_REFUND, error));
    CK_TRY(caskit__limit_prepare_name(&operation, admission, error));
    CK_TRY(make_change(&operation, error));
    if (refunded) {
        *refunded = operation.own.verdict.outcome;
    }
    return CASKIT_OK;
}

caskit_status caskit_ratelimit_forget(caskit_ratelimit *limiter, caskit_bytes subject,
                                      uint32_t *forgotten, caskit_error *error) {
    limit_operation operation;
    CK_TRY(caskit__limit_prepare(&operation, limiter, subject, RECORD_RESET, error));
    CK_TRY(make_change(&operation, error));
    if (forgotten) {
        *forgotten = operation.found;
    }
    return CASKIT_OK;
}

caskit_status caskit_ratelimit_reset(caskit_ratelimit *limiter, caskit_bytes subject,
                                     caskit_error *error) {
    return caskit_ratelimit_forget(limiter, subject, NULL, error);
}

static caskit_status use_ticket(limit_operation *operation, caskit_ratelimit *limiter,
                                caskit_bytes subject, const char *ticket, record_kind kind,
                                uint64_t cost, caskit_error *error) {
    journal_record *record = &operation->own.record;
    CK_TRY(caskit__limit_prepare(operation, limiter, subject, kind, error));
    CK_TRY(caskit__ticket_read(record, &operation->key, ticket, error));
    operation->ticket_degraded = (caskit_status)record->id;
    record->kind = kind;
    record->cost = cost;
    record->may_be_early =
        kind == RECORD_RELEASE && operation->ticket_degraded == CASKIT_OUTCOME_UNKNOWN;
    if (kind == RECORD_SETTLE) {
        return make_change(operation, error);
    }
    /* Callers release whatever their policy is, and without a slot that needs no round trip. */
    if (lease_of(&record->rules) == 0) {
        return CASKIT_OK;
    }
    /* Nor does a slot that memcached never had. A slow server would keep it taken meanwhile. */
    if (operation->ticket_degraded && operation->ticket_degraded != CASKIT_OUTCOME_UNKNOWN) {
        record->id = caskit__hints_next_id(operation->hint.all, limiter->client);
        operation->entry.member.status = CASKIT_OK;
        caskit__limit_change_locally(operation);
        return CASKIT_OK;
    }
    return make_change(operation, error);
}

caskit_status caskit_ratelimit_settle(caskit_ratelimit *limiter, caskit_bytes subject,
                                      const char *ticket, uint64_t cost, caskit_error *error) {
    limit_operation operation;
    return use_ticket(&operation, limiter, subject, ticket, RECORD_SETTLE, cost, error);
}

caskit_status caskit_ratelimit_release(caskit_ratelimit *limiter, caskit_bytes subject,
                                       const char *ticket, caskit_error *error) {
    limit_operation operation;
    return use_ticket(&operation, limiter, subject, ticket, RECORD_RELEASE, 0, error);
}

caskit_status caskit_ratelimit_renew(caskit_ratelimit *limiter, caskit_bytes subject,
                                     const char *ticket, caskit_error *error) {
    limit_operation operation;
    CK_TRY(use_ticket(&operation, limiter, subject, ticket, RECORD_RENEW, 0, error));
    /* The slot of a degraded admission is in the local table. */
    return operation.own.verdict.outcome > 0 || operation.ticket_degraded
               ? CASKIT_OK
               : CK_FAIL(error, CASKIT_NOT_FOUND,
                         "the ticket holds no slot: it took none, or that was released, has lapsed "
                         "or was lost");
}

caskit_status caskit_ratelimit_charge(caskit_ratelimit *limiter,
                                      const caskit_ratelimit_policy *policy, caskit_bytes subject,
                                      uint64_t cost, caskit_ratelimit_decision *decision,
                                      caskit_error *error) {
    limit_operation operation;
    CK_TRY(caskit__limit_clear_decision(decision, error));
    CK_TRY(caskit__limit_prepare_hit(&operation, limiter, policy, subject, cost, error));
    operation.own.record.kind = RECORD_CHARGE;
    CK_TRY(make_change(&operation, error));
    caskit__struct_out(decision, &operation.own.decision, sizeof operation.own.decision);
    return CASKIT_OK;
}

caskit_status caskit_ratelimit_block(caskit_ratelimit *limiter, caskit_bytes subject,
                                     uint64_t duration_ms, caskit_error *error) {
    limit_operation operation;
    CK_TRY(caskit__limit_prepare(&operation, limiter, subject, RECORD_BLOCK, error));
    if (duration_ms == 0) {
        return CK_INVALID(error, "a block must last at least 1ms");
    }
    CK_TRY(caskit__check_duration(duration_ms, "block", error));
    operation.own.record.block_ms = duration_ms;
    return make_change(&operation, error);
}
