/* One line of memcached's list of its keys. Safe on any bytes. Pure. */
#ifndef CASKIT_CLUSTER_DUMP_LINE_H
#define CASKIT_CLUSTER_DUMP_LINE_H

#include <caskit-private/key.h>

typedef struct ck_dumped_key {
    uint64_t token;
    uint64_t expires_s; /* A date on that server's clock; 0 for never. */
    uint64_t size;      /* What the item takes of the server's memory. */
    ck_key key;         /* Empty for one that the text protocol cannot name, which is not ours. */
} ck_dumped_key;

bool caskit__dump_line_parse(ck_dumped_key *dumped, caskit_bytes line);

#endif
