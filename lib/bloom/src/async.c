#include <caskit/bloom_async.h>

#include "repair.h"

#include <caskit-private/start.h>

static const caskit_client *client_of_repair(const caskit_bloom_repair *repair) {
    return repair ? repair->filter->client : NULL;
}

CK_START(caskit_bloom_create, second, caskit_bloom **, caskit_client *, caskit_bytes,
         const caskit_bloom_settings *, const caskit_bloom_options *);
CK_START(caskit_bloom_open, second, caskit_bloom **, caskit_client *, caskit_bytes,
         const caskit_bloom_options *);
CK_START(caskit_bloom_add, CK_CLIENT_OF(first), caskit_bloom *, caskit_bytes,
         caskit_bloom_answer *);
CK_START(caskit_bloom_check, CK_CLIENT_OF(first), caskit_bloom *, caskit_bytes,
         caskit_bloom_answer *);
CK_START(caskit_bloom_add_many, CK_CLIENT_OF(first), caskit_bloom *, const caskit_bytes *, size_t,
         caskit_bloom_answer *);
CK_START(caskit_bloom_check_many, CK_CLIENT_OF(first), caskit_bloom *, const caskit_bytes *, size_t,
         caskit_bloom_answer *);
CK_START(caskit_bloom_info, CK_CLIENT_OF(first), caskit_bloom *, caskit_bloom_report *);
CK_START(caskit_bloom_save, CK_CLIENT_OF(first), caskit_bloom *, const char *);
CK_START(caskit_bloom_load, second, caskit_bloom **, caskit_client *, caskit_bytes, const char *,
         const caskit_bloom_options *);
CK_START(caskit_bloom_drop, first, caskit_client *, caskit_bytes, const caskit_bloom_options *);
CK_START(caskit_bloom_union, CK_CLIENT_OF(first), caskit_bloom *, caskit_bloom *,
         caskit_bloom_report *);
CK_START(caskit_bloom_repair_begin, CK_CLIENT_OF(second), caskit_bloom_repair **, caskit_bloom *,
         const caskit_bloom_repair_options *);
CK_START(caskit_bloom_repair_add, client_of_repair(first), caskit_bloom_repair *,
         const caskit_bytes *, size_t);
CK_START(caskit_bloom_repair_finish, client_of_repair(first), caskit_bloom_repair *,
         caskit_bloom_repair_report *);
