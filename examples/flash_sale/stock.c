#include "stock.h"

#include <string.h>

#define STOCK_NAME CASKIT_STR("stock")

typedef struct stock_request {
    uint64_t id;
    uint64_t epoch;
} stock_request;

static size_t size_of(const stock *self) {
    return offsetof(stock, holders) + self->holder_count * sizeof self->holders[0];
}

/* Starting from full shelves, as for a counter, is what would oversell. */
static caskit_status load(stock *self, const caskit_value *current) {
    if (current->incarnation == 0) {
        return CASKIT_STATE_LOST;
    }
    size_t size = current->bytes.size;
    if (size < offsetof(stock, holders) || size > sizeof *self) {
        return CASKIT_CORRUPT_VALUE;
    }
    memcpy(self, current->bytes.data, size);
    bool sound = self->epoch > 0 && self->units <= MAX_UNITS && self->holder_count <= self->units;
    return sound && size == size_of(self) ? CASKIT_OK : CASKIT_CORRUPT_VALUE;
}

static void save(const stock *self, caskit_change *change) {
    caskit_change_write(change, (caskit_bytes){self, size_of(self)}, 0);
}

/* `holder_count` if it holds nothing. */
static size_t find(const stock *self, uint64_t id) {
    size_t place = 0;
    while (place < self->holder_count && self->holders[place] != id) {
        place++;
    }
    return place;
}

static caskit_status hold(void *context, const caskit_value *current, caskit_change *change) {
    stock_request *request = context;
    stock now;
    caskit_status status = load(&now, current);
    if (status != CASKIT_OK) {
        return status;
    }
    bool holds = find(&now, request->id) < now.holder_count;
    if (!holds && now.holder_count < now.units) {
        now.holders[now.holder_count++] = request->id;
        save(&now, change);
        holds = true;
    }
    request->epoch = holds ? now.epoch : 0;
    return CASKIT_OK;
}

static caskit_status give_back(void *context, const caskit_value *current, caskit_change *change) {
    const stock_request *request = context;
    stock now;
    caskit_status status = load(&now, current);
    if (status != CASKIT_OK || now.epoch < request->epoch) {
        return status != CASKIT_OK ? status : CASKIT_STATE_LOST;
    }
    size_t place = find(&now, request->id);
    if (place < now.holder_count) {
        now.holders[place] = now.holders[--now.holder_count];
        save(&now, change);
    }
    return CASKIT_OK;
}

static caskit_status replace(void *context, const caskit_value *current, caskit_change *change) {
    const stock *const *seed = context;
    stock now;
    caskit_status status = load(&now, current);
    if (status == CASKIT_STATE_LOST || (status == CASKIT_OK && now.epoch < (*seed)->epoch)) {
        save(*seed, change);
        return CASKIT_OK;
    }
    return status;
}

caskit_status stock_seed(caskit_values *values, const stock *seed, caskit_error *error) {
    return caskit_update(values, STOCK_NAME, replace, &seed, NULL, error);
}

caskit_status stock_hold(caskit_values *values, uint64_t id, uint64_t *epoch, caskit_error *error) {
    stock_request request = {.id = id};
    caskit_status status = caskit_update(values, STOCK_NAME, hold, &request, NULL, error);
    *epoch = status == CASKIT_OK ? request.epoch : 0;
    return status;
}

caskit_status stock_give_back(caskit_values *values, uint64_t id, uint64_t least_epoch,
                              caskit_error *error) {
    return caskit_update(values, STOCK_NAME, give_back, &(stock_request){id, least_epoch}, NULL,
                         error);
}
