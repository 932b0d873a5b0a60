#include "update/draft.h"

#include <caskit-private/checks.h>

ck_value caskit__value_of(const ck_envelope *envelope, int64_t now_ms) {
    if (!caskit__envelope_live(envelope, now_ms)) {
        return (ck_value){.body = {"", 0}};
    }
    return (ck_value){
        .exists = true,
        .body = envelope->body,
        .incarnation = caskit__envelope_incarnation(envelope),
        .version = envelope->version - envelope->born + 1,
        .expires_at_ms = envelope->expires_at_ms,
    };
}

void caskit__step_write(ck_step *step, uint64_t lifetime_ms) {
    step->action = CK_WRITE;
    step->expires_at_ms = lifetime_ms ? step->now_ms + (int64_t)lifetime_ms : 0;
}

static ck_step prepare_step(ck_draft *draft, ck_buffer *out) {
    ck_envelope *envelope = &draft->envelope;
    ck_value current = caskit__value_of(envelope, draft->now_ms);
    if (!current.exists) {
        /* Undone if the step does not write. */
        envelope->born = envelope->version + 1;
    }
    caskit__buffer_clear(out);
    return (ck_step){
        .index = draft->index,
        .current = current,
        .stored = envelope->rest,
        .now_ms = draft->now_ms,
        .next_incarnation = caskit__envelope_incarnation(envelope),
        .next_version = current.version + 1,
        .out = out,
        .expires_at_ms = current.expires_at_ms,
    };
}

static void apply_step(ck_draft *draft, const ck_step *step) {
    ck_envelope *envelope = &draft->envelope;
    envelope->version++;
    if (step->action == CK_ERASE) {
        /* The records outlive the value for a while, so that a deletion can be settled too. */
        envelope->rest = envelope->body = (caskit_bytes){"", 0};
        envelope->expires_at_ms = 0;
        draft->ttl_ms = CK_TTL_SLACK_S * 1000;
        return;
    }
    if (step->begins_incarnation) {
        envelope->born = envelope->version;
    }
    envelope->rest = envelope->body = caskit__buffer_bytes(step->out);
    envelope->expires_at_ms = step->expires_at_ms;
    draft->ttl_ms =
        step->ttl_ms ? step->ttl_ms : caskit__ttl_ms(step->expires_at_ms, draft->now_ms);
}

bool caskit__draft_run(ck_draft *draft, ck_group_member *members) {
    size_t writes = 0;
    for (ck_group_member *member = members; member; member = member->next) {
        uint64_t born = draft->envelope.born;
        ck_step step = prepare_step(draft, &draft->bodies[writes % 2]);
        member->status = update_of(member)->step(update_of(member)->context, &step, member->error);
        if (member->status == CASKIT_OK && step.out->failed) {
            member->status = CK_NO_MEMORY(member->error);
        }
        member->wrote =
            member->status == CASKIT_OK &&
            (step.action == CK_WRITE || (step.action == CK_ERASE && step.current.exists));
        if (member->wrote) {
            apply_step(draft, &step);
            writes++;
        } else {
            draft->envelope.born = born;
        }
    }
    return writes > 0;
}
