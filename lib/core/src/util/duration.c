#include <caskit-private/checks.h>

static const struct {
    const char *name;
    uint64_t ms;
} units[] = {{"ms", 1}, {"s", 1000}, {"m", 60000}, {"h", 3600000}, {"d", 86400000}};

caskit_status caskit_duration_parse(uint64_t *duration_ms, caskit_bytes text, caskit_error *error) {
    if (!duration_ms || !text.data) {
        return CK_INVALID(error, "the duration or its text is NULL");
    }
    const char *characters = text.data;
    int shown = (int)CK_MIN(text.size, 60);
    size_t digits = 0;
    while (digits < text.size && characters[digits] >= '0' && characters[digits] <= '9') {
        digits++;
    }
    caskit_bytes unit = {characters + digits, text.size - digits};
    for (size_t i = 0; digits > 0 && i < CK_COUNT(units); i++) {
        if (!caskit__bytes_equal(unit, caskit_str(units[i].name))) {
            continue;
        }
        uint64_t count;
        if (!caskit__parse_uint((caskit_bytes){characters, digits}, &count) ||
            count > CASKIT_MAX_DURATION_MS / units[i].ms) {
            return CK_INVALID(error, "the duration '%.*s' is over 100 years", shown, characters);
        }
        *duration_ms = count * units[i].ms;
        return CASKIT_OK;
    }
    return CK_INVALID(error,
                      "'%.*s' is not a duration: give a whole number and a unit, "
                      "as in 250ms, 10s, 5m, 2h or 31d",
                      shown, characters);
}
