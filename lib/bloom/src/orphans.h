/*
 * Pages that have items, and that neither the header nor a copy names any more.
 *
 * Their keys have the lost incarnation in them, so only a server's list of keys can find them. They
 * cannot be used without the header's layout, but they show that the name had a filter, which an
 * empty one must not replace in silence. A server that lists no keys counts as having none.
 */
#ifndef BLOOM_ORPHANS_H
#define BLOOM_ORPHANS_H

#include "filter.h"

/* For a call that has found no filter. CASKIT_NOT_FOUND if there are no orphans either, and
 * CASKIT_STATE_LOST if there are. If a rival has made the filter meanwhile, the handle opens it. A
 * brief search goes through fewer keys, and does not wait for a busy server. */
caskit_status caskit__orphans_rule_out(ck_call *call, caskit_bloom *filter, bool is_brief);

/* For a drop that has found no filter. CASKIT_NOT_FOUND if there are no orphans either. */
caskit_status caskit__orphans_delete(ck_call *call, const caskit_bloom *filter);

#endif
