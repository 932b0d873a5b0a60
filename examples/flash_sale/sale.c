#include "sale.h"

caskit_status sale_open(sale *self, caskit_client *client, const char *record_path) {
    *self = (sale){.record = record_open(record_path)};
    /* Without `repeat_after_loss`, which could seed one epoch twice. */
    return caskit_values_open(&self->values, client, "flash_sale", NULL, &self->error);
}

void sale_close(sale *self) {
    caskit_values_close(self->values);
    sqlite3_close(self->record);
}

caskit_status sale_seed(sale *self) {
    stock seed;
    record_next_epoch(self->record, &seed);
    return stock_seed(self->values, &seed, &self->error);
}

caskit_status sale_reserve(sale *self, uint64_t id, bool *reserved) {
    *reserved = false;
    uint64_t epoch;
    caskit_status status = stock_hold(self->values, id, &epoch, &self->error);
    if (status != CASKIT_OK || epoch == 0) {
        return status;
    }
    record_answer answer = record_confirm(self->record, id, epoch);
    if (answer == RECORD_STALE) {
        /* The new seed does not know of this hold, and may have sold its unit again. */
        self->error = (caskit_error){CASKIT_STATE_LOST, "the stock is of an earlier epoch"};
        return CASKIT_STATE_LOST;
    }
    *reserved = answer == RECORD_HELD;
    return *reserved ? CASKIT_OK : sale_release(self, id);
}

/* The record goes first, so that a crash between the two leaves a unit unsold, not sold twice. */
caskit_status sale_release(sale *self, uint64_t id) {
    return stock_give_back(self->values, id, record_release(self->record, id), &self->error);
}
