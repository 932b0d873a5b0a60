/*
 * A sale that never oversells. memcached decides who gets a unit, and turns the crowd away without
 * a query; a reservation counts once the record has it. After any failure, repeat the call with
 * the same ID. CASKIT_STATE_LOST lasts until somebody calls sale_seed.
 */
#ifndef FLASH_SALE_SALE_H
#define FLASH_SALE_SALE_H

#include "record.h"

typedef struct sale {
    caskit_values *values;
    sqlite3 *record;
    caskit_error error;
} sale;

/* Close it also after a failure. */
caskit_status sale_open(sale *self, caskit_client *client, const char *record_path);
void sale_close(sale *self);

/* Safe at any time, and from several processes. */
caskit_status sale_seed(sale *self);

/* `reserved` is false if the sale is sold out, or if `id` has been released. */
caskit_status sale_reserve(sale *self, uint64_t id, bool *reserved);
caskit_status sale_release(sale *self, uint64_t id);

#endif
