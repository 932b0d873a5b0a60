/*
 * The number that a cart keeps beside a checkout's operation ID. Pure.
 *
 * For any other operation it is the digest of the change. A checkout's also tells when it lapses.
 */
#ifndef CASKIT_CART_CHECKOUT_DIGEST_H
#define CASKIT_CART_CHECKOUT_DIGEST_H

#include <stdbool.h>
#include <stdint.h>

/* The digest of a completion, which takes the place of its checkout's. */
#define CART_COMPLETION_DIGEST UINT64_C(0x67586e98fad27da0)

/* Here and below, a time of 0 stands for never. */
uint64_t caskit__checkout_digest(int64_t lapses_at_ms);

bool caskit__is_checkout_digest(uint64_t digest);
int64_t caskit__checkout_lapses_at_ms(uint64_t digest);

#endif
