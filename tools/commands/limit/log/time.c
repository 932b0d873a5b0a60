#include "fields.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    LONGEST_TIME = 63
};

/* As seconds this is in the year 5138, and as milliseconds in 1973. */
#define FIRST_EPOCH_IN_A_SMALLER_UNIT UINT64_C(100000000000)

/* The command leaves LC_TIME at "C", so the months are English, as in the logs. */
static const char *const date_formats[] = {
    "%d/%b/%Y:%H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S",
    "%d/%b/%Y %H:%M:%S", "%Y%m%dT%H%M%S",
};

static bool copy_text(log_text text, char copy[LONGEST_TIME + 1]) {
    size_t size = log_text_size(text);
    if (size > LONGEST_TIME) {
        return false;
    }
    memcpy(copy, text.start, size);
    copy[size] = '\0';
    return strlen(copy) == size;
}

/* Returns where the fraction ends, which is `text` if there is none. */
static const char *take_fraction(const char *text, int64_t *thousandths) {
    *thousandths = 0;
    if ((*text != '.' && *text != ',') || !isdigit((unsigned char)text[1])) {
        return text;
    }
    text++;
    for (int64_t weight = 100; isdigit((unsigned char)*text); weight /= 10, text++) {
        *thousandths += (*text - '0') * weight;
    }
    return text;
}

static bool read_zone(const char *text, int64_t *offset_s) {
    struct tm zone = {0};
    bool is_utc = *text == '\0' || strcmp(text, " UTC") == 0;
    const char *end = is_utc ? "" : strptime(text, "%z", &zone);
    *offset_s = zone.tm_gmtoff;
    return end && *end == '\0';
}

static bool parse_with(const char *format, const char *text, int64_t *time_ms) {
    struct tm fields = {0};
    const char *rest = strptime(text, format, &fields);
    int64_t fraction_ms = 0;
    int64_t offset_s = 0;
    if (!rest || !read_zone(take_fraction(rest, &fraction_ms), &offset_s)) {
        return false;
    }
    /* timegm turns 31 February into March, so compare the day before a leap second is added. */
    struct tm date = {
        .tm_year = fields.tm_year, .tm_mon = fields.tm_mon, .tm_mday = fields.tm_mday};
    int64_t time_s =
        timegm(&date) + fields.tm_hour * 3600L + fields.tm_min * 60L + fields.tm_sec - offset_s;
    *time_ms = time_s * 1000 + fraction_ms;
    return date.tm_mday == fields.tm_mday && time_s >= 0;
}

bool log_parse_date(log_text text, int64_t *time_ms) {
    char copy[LONGEST_TIME + 1];
    if (!copy_text(text, copy) || !isdigit((unsigned char)copy[0])) {
        return false;
    }
    for (size_t i = 0; i < sizeof date_formats / sizeof date_formats[0]; i++) {
        if (parse_with(date_formats[i], copy, time_ms)) {
            return true;
        }
    }
    return false;
}

bool log_parse_epoch(log_text text, int64_t *time_ms) {
    char copy[LONGEST_TIME + 1];
    if (!copy_text(text, copy) || !isdigit((unsigned char)copy[0])) {
        return false;
    }
    char *rest;
    errno = 0;
    uint64_t whole = strtoull(copy, &rest, 10);
    int64_t thousandths;
    if (errno != 0 || *rest == ',' || *take_fraction(rest, &thousandths) != '\0') {
        return false;
    }
    if (whole < FIRST_EPOCH_IN_A_SMALLER_UNIT) {
        *time_ms = (int64_t)whole * 1000 + thousandths;
        return true;
    }
    while (whole >= FIRST_EPOCH_IN_A_SMALLER_UNIT * 1000) {
        whole /= 1000;
    }
    *time_ms = (int64_t)whole;
    return true;
}
