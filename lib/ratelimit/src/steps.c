#include "steps.h"

#include "history.h"

#include <caskit-private/checks.h>

/* One reservation takes at most this part of what remains, to leave enough for other processes. */
enum {
    RESERVE_SHARE_DIVISOR = 16
};

static caskit_status load(limit_history *history, const ck_step *step, caskit_error *error) {
    caskit__history_clear(history);
    if (step->current.exists && !caskit__history_decode(history, step->current.body)) {
        return CK_FAIL(error, CASKIT_CORRUPT_VALUE, "the subject's stored history is damaged");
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
    limit_entry admission = {now_ms, hit->cost};
    caskit__history_spend(history, admission);
    if (hit->named) {
        caskit__history_keep_receipt(history, (limit_receipt){hit->name, admission});
    }
    hit->granted_permits =
        CK_MIN(hit->wanted_permits, hit->decision.remaining / RESERVE_SHARE_DIVISOR);
    if (hit->granted_permits > 0) {
        /* One more, since `now_ms` is rounded down. */
        int64_t end_ms = now_ms + (int64_t)hit->options->reserve_ms + 1;
        caskit__history_reserve(history, (limit_entry){end_ms, hit->granted_permits});
    }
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

caskit_status caskit__limit_reset_step(void *nothing, ck_step *step, caskit_error *error) {
    (void)nothing;
    limit_history history;
    CK_TRY(load(&history, step, error));
    step->action = CK_ERASE;
    return CASKIT_OK;
}
