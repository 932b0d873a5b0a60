/* One line of memcached's list of its keys. Safe on any bytes. Pure. */
#ifndef CASKIT_DUMP_LINE_H
#define CASKIT_DUMP_LINE_H

#include <caskit-private/key_dump.h>

bool caskit__dump_line_parse(ck_dumped_key *dumped, caskit_bytes line);

#endif
