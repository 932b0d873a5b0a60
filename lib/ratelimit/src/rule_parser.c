#include "rule_parser.h"

#include <caskit-private/checks.h>

#include <glib.h>
#include <string.h>

#define DAY_MS UINT64_C(86400000)
#define SEPARATORS ",;|"
/* These ignore the locale, which <ctype.h> does not. */
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* A month and a year are as long as in `limits`, so that a rule taken from there means the same. */
static const struct {
    const char *names;
    uint64_t ms;
} units[] = {
    {"ms millisecond milliseconds", 1},
    {"s sec secs second seconds", 1000},
    {"m min mins minute minutes", 60000},
    {"h hr hrs hour hours", 3600000},
    {"d day days", DAY_MS},
    {"week weeks", 7 * DAY_MS},
    {"month months", 30 * DAY_MS},
    {"year years", 360 * DAY_MS},
};

typedef struct text_span {
    const char *start;
    const char *end;
} text_span;

/* The arguments for "%.*s", cut so that the rest of a message still fits. */
#define QUOTED(text) (int)CK_MIN((text).end - (text).start, 60), (text).start

static caskit_bytes bytes_of(text_span text) {
    return (caskit_bytes){text.start, (size_t)(text.end - text.start)};
}

static bool is_empty(text_span text) {
    return text.start == text.end;
}

static bool is_among(char character, const char *set) {
    return character != '\0' && strchr(set, character);
}

static text_span trimmed(const char *start, const char *end) {
    caskit_bytes text = caskit__trim(start, end);
    return (text_span){text.data, (const char *)text.data + text.size};
}

/* Takes a run of characters off the front of `rest`, and the spaces after it. */
static text_span take_run(text_span *rest, const char *set) {
    text_span run = {rest->start, rest->start};
    while (run.end < rest->end && is_among(*run.end, set)) {
        run.end++;
    }
    *rest = trimmed(run.end, rest->end);
    return run;
}

/* It matches either case. */
static bool take_prefix(text_span *rest, caskit_bytes prefix) {
    if (prefix.size > bytes_of(*rest).size ||
        g_ascii_strncasecmp(rest->start, prefix.data, prefix.size) != 0) {
        return false;
    }
    *rest = trimmed(rest->start + prefix.size, rest->end);
    return true;
}

static bool is_one_of(text_span word, const char *names) {
    for (caskit_bytes others = caskit_str(names); others.size > 0;) {
        text_span rest = word;
        if (take_prefix(&rest, caskit__split(&others, ' ')) && is_empty(rest)) {
            return true;
        }
    }
    return false;
}

/* 0 for a word that is no unit. */
static uint64_t unit_ms(text_span word) {
    for (size_t i = 0; i < CK_COUNT(units); i++) {
        if (is_one_of(word, units[i].names)) {
            return units[i].ms;
        }
    }
    return 0;
}

static caskit_status not_a_duration(text_span window, const char *noun, caskit_error *error) {
    return CK_INVALID(error,
                      "'%.*s' is not a duration: write a rule's %s as in 250ms, 10s, 1h30m, "
                      "minute or 2 days",
                      QUOTED(window), noun);
}

static caskit_status check_one_meaning(text_span window, const char *noun, text_span count,
                                       text_span unit, caskit_error *error) {
    if (is_empty(unit) && !is_empty(count) && count.end == window.end) {
        return CK_INVALID(error,
                          "the %s '%.*s' is ambiguous: a number with no unit could mean "
                          "seconds or another unit; add one, as in %.*ss",
                          noun, QUOTED(window), QUOTED(window));
    }
    if (caskit__bytes_equal(bytes_of(unit), caskit_str("M"))) {
        return CK_INVALID(error,
                          "the %s '%.*s' is ambiguous: M could mean minutes or months; write "
                          "m or month",
                          noun, QUOTED(window));
    }
    return CASKIT_OK;
}

/* A window is a unit alone, or counts of ever smaller units. `noun` names it in messages. */
static caskit_status read_window(uint64_t *window_ms, text_span window, const char *noun,
                                 caskit_error *error) {
    *window_ms = 0;
    uint64_t previous_ms = UINT64_MAX;
    text_span rest = window;
    do {
        text_span digits = take_run(&rest, DIGITS);
        text_span unit = take_run(&rest, LETTERS);
        CK_TRY(check_one_meaning(window, noun, digits, unit, error));
        uint64_t ms = unit_ms(unit);
        bool alone = unit.start == window.start && unit.end == window.end;
        if (ms == 0 || ms >= previous_ms || (is_empty(digits) && !alone)) {
            return not_a_duration(window, noun, error);
        }
        uint64_t count = 1;
        if ((!alone && !caskit__parse_uint(bytes_of(digits), &count)) ||
            count > (CASKIT_MAX_DURATION_MS - *window_ms) / ms) {
            return CK_INVALID(error, "the duration '%.*s' is over 100 years", QUOTED(window));
        }
        *window_ms += count * ms;
        previous_ms = ms;
    } while (!is_empty(rest));
    return CASKIT_OK;
}

/* Takes "3/", "3r/", "3 per" or "3 requests per" off `rest`, which leaves the window. */
static bool take_limit(text_span *rest, uint64_t *limit) {
    if (!caskit__parse_uint(bytes_of(take_run(rest, DIGITS)), limit)) {
        return false;
    }
    text_span after_noun = *rest;
    if (is_one_of(take_run(&after_noun, LETTERS), "r req reqs request requests")) {
        *rest = after_noun;
    }
    return take_prefix(rest, caskit_str("/")) || take_prefix(rest, caskit_str("per"));
}

static bool take_shadow_suffix(text_span *text) {
    const char *word = text->end;
    while (word > text->start && !ck_is_space(word[-1])) {
        word--;
    }
    bool shadow = word > text->start && is_one_of((text_span){word, text->end}, "shadow");
    *text = trimmed(text->start, shadow ? word : text->end);
    return shadow;
}

/* Takes a last clause such as "ban 15m" off `text`, if it has one. */
static caskit_status take_clause(text_span *text, const char *word, uint64_t *duration_ms,
                                 caskit_error *error) {
    for (const char *at = text->start + 1; at < text->end; at++) {
        text_span rest = {at, text->end};
        if (ck_is_space(at[-1]) && is_one_of(take_run(&rest, LETTERS), word)) {
            *text = trimmed(text->start, at);
            CK_TRY(read_window(duration_ms, rest, word, error));
            return *duration_ms > 0 ? CASKIT_OK
                                    : CK_INVALID(error, "a %s must be at least 1ms", word);
        }
    }
    return CASKIT_OK;
}

static caskit_status read_calendar(spelled_rule *spelled, text_span period, caskit_error *error) {
    static const char *const names[] = {"day", "week", "month"};
    text_span rest = period;
    text_span name = take_run(&rest, LETTERS);
    bool has_zone = take_prefix(&rest, caskit_str("@"));
    for (size_t i = 0; i < CK_COUNT(names); i++) {
        if (is_one_of(name, names[i]) && (has_zone || is_empty(rest))) {
            spelled->rule.kind = CASKIT_RATELIMIT_CALENDAR_DAY + i;
            spelled->zone = has_zone ? bytes_of(rest) : (caskit_bytes){0};
            return CASKIT_OK;
        }
    }
    return CK_INVALID(error,
                      "'calendar-%.*s' is not a period: write calendar-day, calendar-week or "
                      "calendar-month, and then any zone as in @Europe/Paris",
                      QUOTED(period));
}

/* Reads all but the label and "shadow". */
static caskit_status read_rate(spelled_rule *spelled, text_span rate, text_span whole,
                               caskit_error *error) {
    limit_rule *rule = &spelled->rule;
    CK_TRY(take_clause(&rate, "ban", &rule->ban_ms, error));
    text_span rest = rate;
    CK_TRY(take_clause(&rest, "lease", &rule->window_ms, error));
    if (caskit__parse_uint(bytes_of(take_run(&rest, DIGITS)), &rule->limit) &&
        is_one_of(rest, "concurrent")) {
        rule->kind = CASKIT_RATELIMIT_CONCURRENT;
        return CASKIT_OK;
    }
    if (!take_limit(&rate, &rule->limit)) {
        return CK_INVALID(error, "'%.*s' is not a rule: write [LABEL=]LIMIT/WINDOW, as in 100/1m",
                          QUOTED(whole));
    }
    return take_prefix(&rate, caskit_str("calendar-"))
               ? read_calendar(spelled, rate, error)
               : read_window(&rule->window_ms, rate, "window", error);
}

static bool is_rate(text_span text) {
    take_shadow_suffix(&text);
    return read_rate(&(spelled_rule){0}, text, text, NULL) == CASKIT_OK;
}

/* A label may hold ';' and '|', so before an '=' they separate nothing. If a rule stands before
 * them the writer may have meant two rules, and that is refused. */
static caskit_status find_equals(const char **equals, const char *text, caskit_error *error) {
    const char *comma = strchrnul(text, ',');
    const char *separator = text + strcspn(text, SEPARATORS);
    *equals = memchr(text, '=', (size_t)(comma - text));
    if (*equals && separator < *equals && is_rate(trimmed(text, separator))) {
        return CK_INVALID(error,
                          "'%.*s' is ambiguous: it could mean one label, or a rule and then a "
                          "label; put a comma before a rule that has a label",
                          QUOTED(trimmed(text, *equals)));
    }
    return CASKIT_OK;
}

caskit_status caskit__read_rule(spelled_rule *spelled, const char *text, caskit_error *error) {
    const char *equals;
    CK_TRY(find_equals(&equals, text, error));
    const char *after_label = equals ? equals + 1 : text;
    *spelled = (spelled_rule){.end = after_label + strcspn(after_label, SEPARATORS)};
    text_span rate = trimmed(after_label, spelled->end);
    spelled->rule.shadow = take_shadow_suffix(&rate);
    spelled->label = bytes_of(equals ? trimmed(text, equals) : rate);
    return read_rate(spelled, rate, trimmed(text, spelled->end), error);
}
