/* A counter's base, what its shards hold, and the rules that join them. Pure. */
#ifndef CASKIT_SHARDCOUNTER_BASE_H
#define CASKIT_SHARDCOUNTER_BASE_H

#include <caskit/shardcounter.h>

#include <caskit-private/codec.h>
#include <caskit-private/key.h>

/* A shard stores its value plus this, since memcached's numbers have no sign. */
#define SHARD_ORIGIN (INT64_C(1) << 62)
/* An add that goes past this is taken back. */
#define SHARD_ADD_LIMIT (INT64_C(1) << 61)
/* Past this, a shard may have hit an end of memcached's range. */
#define SHARD_READ_LIMIT (INT64_C(3) << 60)
#define SHARD_DIGITS_SIZE 24

/* Epochs and merges fit a database's signed integers. */
#define MAX_SEQUENCE ((uint64_t)INT64_MAX)

typedef enum shard_state {
    SHARD_MISSING,
    SHARD_PLACEHOLDER,
    SHARD_NUMBER,
    SHARD_STALE,  /* Left from a lifetime that has ended. */
    SHARD_UNREAD, /* Its server is down. The reading repeats what the base lists. */
} shard_state;

/* What a read found. `mark` tells one shard from an earlier one at its key, and is 0 for none. */
typedef struct shard_reading {
    shard_state state;
    uint32_t mark;
    int64_t value;
} shard_reading;

typedef struct base_slot {
    uint32_t mark;
    bool retired;    /* A delete may remove the shard, so it is no loss if that is gone. */
    int64_t reading; /* The part of the shard's value that is accounted for. */
} base_slot;

/* The merged total is `seed` + `counted`. */
typedef struct counter_base {
    /* Nobody has yet looked for surviving shards. Until then, the slots list the stale ones. */
    bool blank;
    bool kept; /* Its keys have no TTL. */
    /* Only if blank: the mark of a shard 0 that may become a number before it is listed, or 0. */
    uint32_t own_mark;
    uint32_t lost;
    uint64_t epoch;
    uint64_t n;
    int64_t seed;    /* What came before this base: a restored total, or surviving shards. */
    int64_t counted; /* The merged adds since. */
    int64_t expires_at_ms;
    size_t shard_count;
    base_slot slots[CASKIT_SHARDCOUNTER_MAX_SHARDS];
} counter_base;

typedef struct counter_seed {
    int64_t total;
    uint64_t epoch;
    uint64_t incarnation;
} counter_seed;

bool caskit__base_expired(const counter_base *base, int64_t now_ms);

/* Turns a zeroed or an expired base into a blank one. */
void caskit__base_begin(counter_base *base, int64_t now_ms, uint64_t lifetime_ms);

/* Those that take adds. Slots behind them stand for keys that nobody could yet search for a
 * surviving shard, because their server was down. */
size_t caskit__base_shards_in_use(const counter_base *base);

/* Whether the base lists exactly these shards, which are at least as many as it has. */
bool caskit__base_lists(const counter_base *base, const shard_reading *readings, size_t count);

/* Whether the counter has been deleted, and nothing has happened to it since. */
bool caskit__base_is_vacant(const counter_base *base, const shard_reading *readings);

/* Whether all its shards are gone, and settling would flag none. The counter must then begin a new
 * incarnation, since they may have held adds. */
bool caskit__base_must_renew(const counter_base *base, const shard_reading *readings);

/* Sets a base that has just been folded to 0, and retires its shards. */
void caskit__base_delete(counter_base *base);

/* These three take shards that were read after the base, and return false on overflow. */

/* Lists the shards as they are, and flags what that shows to be lost. */
bool caskit__base_settle(counter_base *base, const shard_reading *readings, size_t count);
/* Moves what the shards of a settled base have gained into its total. */
bool caskit__base_fold(counter_base *base, const shard_reading *readings);
bool caskit__base_restore(counter_base *base, const shard_reading *readings,
                          const counter_seed *seed, uint64_t incarnation);

extern const ck_kind caskit__counter_kind;

/* A name is stored only if the key hides it. Otherwise its `data` is NULL. */
bool caskit__base_decode(counter_base *base, caskit_bytes body, caskit_bytes *name);
void caskit__base_encode(ck_buffer *out, const counter_base *base, caskit_bytes name);

/* Returns their number. */
size_t caskit__slots_read(ck_reader *reader, base_slot slots[CASKIT_SHARDCOUNTER_MAX_SHARDS]);

caskit_bytes caskit__shard_placeholder(void);
/* The stored form of a value within SHARD_READ_LIMIT. It borrows from `digits`. */
caskit_bytes caskit__shard_encode(int64_t value, char digits[SHARD_DIGITS_SIZE]);
/* Takes any number that memcached may hold, and caps it at SHARD_ORIGIN. */
int64_t caskit__shard_value(uint64_t stored);
/* False for a value that is not a shard. */
bool caskit__shard_decode(shard_reading *reading, caskit_bytes stored, uint32_t flags);

#endif
