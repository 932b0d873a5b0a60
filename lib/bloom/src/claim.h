/* A claim on work that many would otherwise do at once. It is only advice, so no failure counts. */
#ifndef BLOOM_CLAIM_H
#define BLOOM_CLAIM_H

#include <caskit-private/commands.h>

/* Set the first two fields, and zero the rest. */
typedef struct bloom_claim {
    ck_key key;
    uint32_t ttl_ms;
    uint64_t held; /* The incarnation of the value that makes it ours, or 0. */
    int64_t renew_at_us;
} bloom_claim;

/* Takes the claim if it is free or ours already. Returns whether a rival has it. */
bool caskit__claim_meets_rival(ck_call *call, bloom_claim *claim);

/* Renews a claim that is held, if that is due. */
void caskit__claim_renew(ck_call *call, bloom_claim *claim);

/* Keeps the call's error. */
void caskit__claim_release(ck_call *call, bloom_claim *claim);

#endif
