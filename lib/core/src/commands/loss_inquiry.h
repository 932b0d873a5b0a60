/* One asking of a server about its losses, in a round trip of its own or behind an `add`. */
#ifndef CASKIT_COMMANDS_LOSS_INQUIRY_H
#define CASKIT_COMMANDS_LOSS_INQUIRY_H

#include <caskit-private/losses.h>

/* In the order of sending. The note comes first, so that it is no newer than the statistics. */
typedef enum ck_inquiry_part {
    CK_ASK_MARKER,
    CK_ASK_NOTE,
    CK_ASK_STATS,
    CK_ASK_SETTINGS,
    CK_ASK_SLABS,
    CK_ASK_ITEMS,
    CK_INQUIRY_PARTS,
} ck_inquiry_part;

typedef struct ck_inquiry {
    ck_loss_probe *probe;
    struct ck_loss_watch *watch;
    int64_t began_us;
    uint64_t placement_changed_at_ms;
    unsigned parts; /* A bit for each that is asked for. */
    uint64_t marker;
    ck_key marker_key;
    uint64_t last_safe_token; /* If only the marker is asked for. */
    ck_request requests[CK_INQUIRY_PARTS];
    ck_buffer replies[CK_INQUIRY_PARTS];
} ck_inquiry;

/* Adds its requests to a batch that ends with an `add` and its read-back. If it returns false, it
 * has added none, and needs no end. */
bool caskit__inquiry_join(ck_inquiry *inquiry, ck_call *call, ck_loss_probe *probe,
                          ck_request_list *batch);

/* Answers the probe if it can. `token` is that of the value which the `add` stored, or 0 unless the
 * `add` certainly took effect on that server before the inquiry. */
void caskit__inquiry_end(ck_inquiry *inquiry, ck_call *call, uint64_t token);

void caskit__loss_watches_free(caskit_client *client);

#endif
