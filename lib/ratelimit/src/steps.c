#include "steps.h"

static caskit_status load(limit_history *history, const ck_step *step, caskit_error *error) {
    ck_reader reader = caskit__reader(step->stored);
    caskit__history_clear(history);
    if (!caskit__read_nil(&reader)) {
        caskit__history_read(&reader, history);
    }
    if (!reader.failed && !caskit__read_complete(&reader)) {
        return HAS_JOURNAL;
    }
    if (!step->current.exists) {
        caskit__history_clear(history);
    } else if (reader.failed) {
        return CK_FAIL(error, CASKIT_CORRUPT_VALUE, DAMAGED_HISTORY);
    }
    return CASKIT_OK;
}

static void save(limit_history *history, ck_step *step) {
    uint64_t lifetime_ms = caskit__history_compact(history, step->now_ms);
    if (lifetime_ms == 0) {
        step->action = CK_ERASE;
        return;
    }
    caskit__history_encode(step->out, history);
    caskit__step_write(step, lifetime_ms);
}

static void admit(limit_history *history, limit_hit *hit, int64_t now_ms) {
    limit_entry admission = admission_of(hit->cost, now_ms);
    caskit__history_spend(history, admission);
    if (hit->named) {
        caskit__history_keep_receipt(history, (limit_receipt){hit->name, admission});
    }
    hit->granted_permits = caskit__history_grant(
        history, hit->wanted_permits, hit->decision.remaining, hit->options->reserve_ms, now_ms);
}

caskit_status caskit__limit_hit_step(void *context, ck_step *step, caskit_error *error) {
    limit_hit *hit = context;
    limit_history history;
    CK_TRY(load(&history, step, error));
    bool clamped = caskit__history_advance(&history, step->now_ms);
    bool widened =
        caskit__history_serve(&history, hit->rules, hit->options->history_ms, step->now_ms);
    caskit__history_judge(&history, hit->rules, hit->cost, hit->spends, step->now_ms,
                          &hit->decision);
    hit->granted_permits = 0;
    bool admits = hit->decision.allowed && hit->spends;
    if (admits) {
        admit(&history, hit, step->now_ms);
        save(&history, step);
    } else if (hit->spends && (clamped || widened)) {
        /* The wait holds only if what it counted is stored, and saving may merge entries. */
        save(&history, step);
        caskit__history_judge(&history, hit->rules, hit->cost, false, step->now_ms, &hit->decision);
    }
    hit->created = admits && !step->current.exists;
    hit->would_write = clamped || (widened && history.entry_count > 0);
    hit->judged_at_ms = step->now_ms;
    hit->decision.incarnation = admits ? step->next_incarnation : step->current.incarnation;
    return CASKIT_OK;
}

caskit_status caskit__limit_refund_step(void *context, ck_step *step, caskit_error *error) {
    limit_refund *refund = context;
    limit_history history;
    CK_TRY(load(&history, step, error));
    caskit__history_advance(&history, step->now_ms);
    refund->refunded = caskit__history_refund(&history, refund->name);
    if (refund->refunded > 0) {
        save(&history, step);
    }
    return CASKIT_OK;
}

caskit_status caskit__limit_give_back_step(void *admission, ck_step *step, caskit_error *error) {
    limit_history history;
    CK_TRY(load(&history, step, error));
    caskit__history_advance(&history, step->now_ms);
    if (caskit__history_give_back(&history, admission, step->current.incarnation, step->now_ms) >
        0) {
        save(&history, step);
    }
    return CASKIT_OK;
}

caskit_status caskit__limit_reset_step(void *nothing, ck_step *step, caskit_error *error) {
    (void)nothing;
    limit_history history;
    CK_TRY(load(&history, step, error));
    step->action = CK_ERASE;
    return CASKIT_OK;
}
