/* What a client stores on each of its servers about its list. Pure. docs/formats/lists.md has the
 * rules. */
#ifndef CASKIT_SERVERS_LIST_NOTE_H
#define CASKIT_SERVERS_LIST_NOTE_H

#include "servers/view.h"

enum {
    /* A client that is in use renews its claims this often. */
    CK_RENEW_CLAIMS_US = 1000000,
    /* That, the 10 s of the promise, and a jump of the server's clock. */
    CK_CLAIM_TTL_S = 13,
    /* So that two lists fit in one message. */
    CK_LIST_TEXT_SIZE = 140,
};

typedef struct ck_list_note {
    uint64_t placement; /* The same for all lists that place keys alike. */
    uint64_t epoch;     /* Of a cluster, and 0 for a plain list. */
    uint64_t changed_at_ms;
    char text[CK_LIST_TEXT_SIZE]; /* For messages. */
} ck_list_note;

ck_list_note caskit__list_note_of(const caskit_client *client, const ck_view *view);
void caskit__list_note_encode(ck_buffer *out, const ck_list_note *note);
/* A note that cannot be read stands for a list that is like no other. */
ck_list_note caskit__list_note_decode(caskit_bytes stored);

/* Whether keys may have moved between the two. Making or dissolving a new cluster moves none. */
bool caskit__list_has_changed(const ck_list_note *before, const ck_list_note *after);

/* Both lists, and the cure. */
void caskit__lists_explain(char *text, size_t size, const ck_list_note *theirs,
                           const ck_list_note *ours);

#endif
