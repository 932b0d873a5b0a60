/* The handle and its options. */
#include "handle.h"

#include <caskit-private/checks.h>

#include <inttypes.h>
#include <stdlib.h>

enum {
    DEFAULT_MAX_SKEW_MS = 500,
    DEFAULT_MAX_JUMP_MS = 300000,
    /* Spare clock IDs may take this part of the IDs that fit into one skew. */
    SPARE_ROOM_DIVISOR = 4,
    DEFAULT_RANGE_SIZE = 1000,
    DEFAULT_MAX_BLOCK = 1 << 22,
    /* 16 ms of the form's time, so that one block leaves room for other handles. */
    DEFAULT_MAX_JSON_BLOCK = 1 << 16,
};

const ck_kind caskit__id_kind = {.name = "id", .format = 1};

static caskit_status read_bits(uint64_t *bits, caskit_error *error) {
    ck_set_default(bits, FULL_BITS);
    if (*bits != FULL_BITS && *bits != JSON_BITS) {
        return CK_INVALID(error, "IDs have 63 or 53 bits, not %" PRIu64, *bits);
    }
    return CASKIT_OK;
}

static caskit_status read_clock_options(caskit_idgen_options *options, caskit_error *error) {
    if (options->range_size != 0) {
        return CK_INVALID(error, "a range size applies only with a state file or a callback");
    }
    if (options->max_skew_ms > CASKIT_IDGEN_MAX_SKEW_MS) {
        return CK_INVALID(error, "the greatest clock skew is over 1 hour");
    }
    ck_set_default(&options->max_skew_ms, DEFAULT_MAX_SKEW_MS);
    CK_TRY(caskit__check_duration(options->max_jump_ms, "longest clock jump", error));
    ck_set_default(&options->max_jump_ms, DEFAULT_MAX_JUMP_MS);
    if (options->clock_offset_ms >> (options->bits - caskit__sequence_shift(options->bits)) != 0) {
        return CK_INVALID(error, "the clock offset is too long for IDs of %" PRIu64 " bits",
                          options->bits);
    }
    uint64_t most_spares =
        (options->max_skew_ms << caskit__sequence_shift(options->bits)) / SPARE_ROOM_DIVISOR;
    if (options->spare_ids > most_spares) {
        return CK_INVALID(error,
                          "with this clock skew there is room for only %" PRIu64 " spare IDs",
                          most_spares);
    }
    if (options->bits == JSON_BITS) {
        ck_set_default(&options->max_block, DEFAULT_MAX_JSON_BLOCK);
    }
    return CASKIT_OK;
}

static caskit_status read_durable_options(caskit_idgen_options *options, caskit_error *error) {
    if (options->take_range && options->state_file) {
        return CK_INVALID(error, "give a callback or a state file, and not both");
    }
    if (options->max_skew_ms != 0) {
        return CK_INVALID(error, "a clock skew does not apply with a state file or a callback");
    }
    if (options->max_jump_ms != 0 || options->clock_offset_ms != 0) {
        return CK_INVALID(error,
                          "a clock jump or offset does not apply with a state file or a callback");
    }
    if (options->start >> options->bits != 0) {
        return CK_INVALID(error, "the start does not fit %" PRIu64 " bits", options->bits);
    }
    ck_set_default(&options->range_size, DEFAULT_RANGE_SIZE);
    return CASKIT_OK;
}

static caskit_status read_options(caskit_idgen_options *options, const caskit_idgen_options *given,
                                  caskit_error *error) {
    CK_TRY(caskit__struct_in(options, sizeof *options, given, error));
    CK_TRY(read_bits(&options->bits, error));
    if (options->start != 0 && !options->state_file) {
        return CK_INVALID(error, "a start applies only with a state file");
    }
    if (CK_MAX(options->max_block, options->range_size) > CASKIT_IDGEN_MAX_BLOCK) {
        return CK_INVALID(error, "the block or range size is over %" PRIu64,
                          CASKIT_IDGEN_MAX_BLOCK);
    }
    if (options->spare_ids > CASKIT_IDGEN_MAX_BLOCK) {
        return CK_INVALID(error, "the number of spare IDs is over %" PRIu64,
                          CASKIT_IDGEN_MAX_BLOCK);
    }
    CK_TRY(options->take_range || options->state_file ? read_durable_options(options, error)
                                                      : read_clock_options(options, error));
    ck_set_default(&options->max_block, DEFAULT_MAX_BLOCK);
    ck_set_default(&options->start, 1);
    return CASKIT_OK;
}

caskit_status caskit_idgen_open(caskit_idgen **ids, caskit_client *client, const char *name,
                                const caskit_idgen_options *options, caskit_error *error) {
    CK_TRY(ck_check_given(ids, "place for the handle", error));
    *ids = NULL;
    caskit_idgen opened = {.client = client};
    CK_TRY(read_options(&opened.options, options, error));
    CK_TRY(caskit__key_family(&opened.key, client, &caskit__id_kind, caskit_str(name), error));
    if (opened.options.state_file) {
        CK_TRY(caskit__id_file_locate(&opened.file, &opened.options, error));
        opened.options.state_file = NULL;
    }
    *ids = caskit__duplicate(&opened, sizeof opened);
    return *ids ? CASKIT_OK : CK_NO_MEMORY(error);
}

void caskit_idgen_close(caskit_idgen *ids) {
    if (ids) {
        caskit__process_local_free(&ids->block, ids->client);
        free(ids);
    }
}

caskit_status caskit_idgen_time_ms(uint64_t id, uint64_t bits, int64_t *time_ms,
                                   caskit_error *error) {
    CK_TRY(ck_check_given(time_ms, "place for the time", error));
    CK_TRY(read_bits(&bits, error));
    if (id == 0 || id >> bits != 0) {
        return CK_INVALID(error, "%" PRIu64 " is not an ID of %" PRIu64 " bits", id, bits);
    }
    *time_ms = caskit__sequence_time_ms(id, bits);
    return CASKIT_OK;
}
