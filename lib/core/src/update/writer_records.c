/*
 * The list of recent writers, which settles a write whose reply is missing.
 *
 * Any number of rivals can write between a cached read and the next write, and could push
 * its writer off the list. So one writer at a time pins its record, and only it works that way.
 */
#include <caskit-private/checks.h>
#include <caskit-private/envelope.h>

enum {
    PIN_S = 10,
    /* The holder stops relying on its pin this early, to allow for skew and pauses. */
    PIN_MARGIN_S = 5,
};

/* `record_count` if there is none. */
static size_t find_record(const ck_envelope *envelope, uint64_t writer) {
    size_t index = 0;
    while (index < envelope->record_count && envelope->records[index].writer != writer) {
        index++;
    }
    return index;
}

static void drop_oldest(ck_envelope *envelope, bool pinned) {
    size_t oldest = pinned ? 1 : 0;
    for (size_t i = oldest + 1; i < envelope->record_count; i++) {
        if (envelope->records[i].version < envelope->records[oldest].version) {
            oldest = i;
        }
    }
    envelope->horizon = CK_MAX(envelope->horizon, envelope->records[oldest].version);
    envelope->records[oldest] = envelope->records[--envelope->record_count];
}

void caskit__envelope_sign(ck_envelope *envelope, uint64_t writer, size_t most, int64_t now_ms) {
    int64_t now_s = now_ms / 1000;
    bool pinned = envelope->record_count > 0 && now_s < envelope->pinned_until_s;
    size_t index = find_record(envelope, writer);
    if (index == envelope->record_count) {
        while (envelope->record_count >= most) {
            drop_oldest(envelope, pinned);
        }
        index = envelope->record_count++;
    }
    if (!pinned || index == 0) {
        envelope->records[index] = envelope->records[0];
        envelope->pinned_until_s = now_s + PIN_S;
        index = 0;
    }
    envelope->records[index] = (ck_writer_record){.writer = writer, .version = envelope->version};
}

bool caskit__envelope_held_by(const ck_envelope *envelope, uint64_t writer, int64_t now_ms) {
    return envelope->record_count > 0 && envelope->records[0].writer == writer &&
           envelope->records[0].version == envelope->version &&
           now_ms / 1000 + PIN_MARGIN_S <= envelope->pinned_until_s;
}

ck_verdict caskit__envelope_judge(const ck_envelope *found, const ck_attempt *attempt) {
    if (!found || found->origin != attempt->origin) {
        return CK_VANISHED;
    }
    if (attempt->from_version == 0) {
        return CK_LANDED;
    }
    if (found->version == attempt->from_version) {
        return CK_UNCHANGED;
    }
    size_t index = find_record(found, attempt->writer);
    if (index < found->record_count) {
        return found->records[index].version == attempt->to_version ? CK_LANDED : CK_OVERTAKEN;
    }
    return found->horizon < attempt->to_version ? CK_OVERTAKEN : CK_UNTRACEABLE;
}
