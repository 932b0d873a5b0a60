#include "windows/window.h"

#include <caskit-private/checks.h>

int64_t caskit__window_clamp(int64_t count) {
    return CK_MAX(CK_MIN(count, CASKIT_RATELIMIT_MAX_COUNT), -CASKIT_RATELIMIT_MAX_COUNT);
}

counting_window caskit__window_at(counting_window stored, bool slides, int64_t length_ms,
                                  int64_t now_ms) {
    if (!slides) {
        return stored.ends_at_ms > now_ms ? stored : (counting_window){.ends_at_ms = now_ms};
    }
    int64_t ends_at_ms = (now_ms / length_ms + 1) * length_ms;
    /* A client whose clock is behind must not undo the step that another has made. */
    if (stored.ends_at_ms >= ends_at_ms) {
        return stored;
    }
    bool is_next = stored.ends_at_ms + length_ms >= ends_at_ms;
    return (counting_window){.previous = is_next ? stored.count : 0, .ends_at_ms = ends_at_ms};
}

/* In floating point, as in `limits` itself, since the product can pass 64 bits. */
static int64_t weighted_count(const counting_window *window, int64_t length_ms, int64_t now_ms) {
    int64_t left_ms = CK_MIN(window->ends_at_ms - now_ms, length_ms);
    double share = (double)window->previous * (double)left_ms / (double)length_ms;
    return (int64_t)share + window->count;
}

int64_t caskit__window_apply(counting_window *window, bool slides, const window_record *record) {
    int64_t now_ms = record->time_ms;
    if (record->change == WINDOW_CLEAR) {
        *window = (counting_window){0};
        return 0;
    }
    *window = caskit__window_at(*window, slides, record->length_ms, now_ms);
    if (slides &&
        weighted_count(window, record->length_ms, now_ms) + record->amount > record->limit) {
        return 0;
    }
    if (record->change == WINDOW_ELASTIC_ADD || window->ends_at_ms == now_ms) {
        window->ends_at_ms = now_ms + record->length_ms;
    }
    window->count = caskit__window_clamp(window->count + record->amount);
    return slides ? 1 : window->count;
}
