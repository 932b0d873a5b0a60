#include <caskit-private/checks.h>
#include <caskit-private/store.h>

void caskit__stats_each(caskit_bytes lines, ck_stat_fn on_stat, void *context) {
    while (lines.size > 0) {
        caskit_bytes line = caskit__split(&lines, '\n');
        caskit_bytes name = caskit__split(&line, ' ');
        on_stat(context, name, line);
    }
}

void caskit__take_numbers(void *numbers, caskit_bytes name, caskit_bytes value) {
    for (const ck_number *each = numbers; each->name && name.size > 0; each++) {
        /* A reply can have a thousand lines, and the first letter rules out most. */
        if (each->name[0] == *(const char *)name.data && ck_is_word(name, each->name) &&
            !caskit__parse_uint(value, each->value)) {
            *each->value = ck_is_word(value, "yes") || ck_is_word(value, "on");
        }
    }
}

bool caskit__stats_are_of_a_server(caskit_bytes lines) {
    bool stores_items = false;
    while (lines.size > 0) {
        caskit_bytes line = caskit__split(&lines, '\n');
        caskit_bytes name = caskit__split(&line, ' ');
        stores_items |= ck_is_word(name, "curr_items");
        if (ck_is_word(caskit__split(&name, '_'), "proxy")) {
            return false;
        }
    }
    return stores_items;
}
