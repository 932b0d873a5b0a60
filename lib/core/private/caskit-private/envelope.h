/* What surrounds the body of every stored value, and what it proves about a write. Pure. */
#ifndef CASKIT_PRIVATE_ENVELOPE_H
#define CASKIT_PRIVATE_ENVELOPE_H

#include <caskit-private/buffer.h>
#include <caskit-private/key.h>

#define CK_MAX_WRITERS 32

/* The most bytes that the envelope of a kind with `steady_writers` adds to a body. */
#define CK_STEADY_ENVELOPE_SIZE(writers) (40 + 14 * (writers))

/* The server keeps a value this long past its deadline or its deletion, so that its coarse clock
 * never cuts a lifetime short and a write in flight can still find its record. */
#define CK_TTL_SLACK_S 10
/* What a TTL needs on top so as never to end early: it is rounded down, and the server's clock
 * ticks in seconds and now and then by two. */
#define CK_TTL_ROUNDING_MS 2999

/* The last version that one writer wrote. */
typedef struct ck_writer_record {
    uint64_t writer;
    uint64_t version;
} ck_writer_record;

typedef struct ck_envelope {
    uint64_t origin;  /* Drawn by the `add` that made the key. */
    uint64_t born;    /* The version at which the present incarnation began. */
    uint64_t version; /* Goes on through expiry and deletion, while the key lasts. */
    int64_t expires_at_ms;
    int64_t pinned_until_s; /* Until then the first record is not dropped. */
    uint64_t horizon;       /* The highest version among the dropped records. */
    size_t record_count;
    ck_writer_record records[CK_MAX_WRITERS];
    caskit_bytes body; /* One msgpack object, not yet checked; empty if deleted. */
    caskit_bytes rest; /* All from the body's place on: if deleted, a nil and what was appended. */
} ck_envelope;

/* `envelope->body` borrows from `stored`. */
CASKIT_API caskit_status caskit__envelope_decode(ck_envelope *envelope, caskit_bytes stored,
                                                 const ck_kind *kind, caskit_error *error);
CASKIT_API void caskit__envelope_encode(ck_buffer *out, const ck_envelope *envelope,
                                        const ck_kind *kind);

/* Neither deleted nor past its deadline. */
CASKIT_API bool caskit__envelope_live(const ck_envelope *envelope, int64_t now_ms);
CASKIT_API uint64_t caskit__envelope_incarnation(const ck_envelope *envelope);

/* The server's TTL for a value with this deadline; 0 for none, and beyond 30 days. */
CASKIT_API uint32_t caskit__ttl_ms(int64_t expires_at_ms, int64_t now_ms);

/* Records that `writer` wrote the envelope's version, keeping at most `most` records. */
void caskit__envelope_sign(ck_envelope *envelope, uint64_t writer, size_t most, int64_t now_ms);

/* Whether `writer` wrote last, and its record is safe from being dropped for some seconds. */
bool caskit__envelope_held_by(const ck_envelope *envelope, uint64_t writer, int64_t now_ms);

/* A write that was sent, and whose reply was lost. */
typedef struct ck_attempt {
    uint64_t writer;
    uint64_t origin;
    uint64_t from_version; /* 0 for an `add`. */
    uint64_t to_version;
} ck_attempt;

typedef enum ck_verdict {
    CK_LANDED,
    CK_UNCHANGED,   /* The value is still the one that was read. */
    CK_OVERTAKEN,   /* It did not land, and now never can. */
    CK_VANISHED,    /* The key that it was meant for is gone. */
    CK_UNTRACEABLE, /* Too many others have written since. */
} ck_verdict;

/* `found` is what a later read gave, or NULL for nothing. */
ck_verdict caskit__envelope_judge(const ck_envelope *found, const ck_attempt *attempt);

#endif
