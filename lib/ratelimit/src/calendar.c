/* libc knows only one zone for a whole process, so GLib reads the system's database. */
#include "calendar.h"

#include <caskit-private/checks.h>

#include <glib.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_ZONE_SIZE = 64,
    MINUTE_MS = 60000,
    DAY_S = 86400,
    GLIB_DAY_OF_1970 = 719163,
};

#define END_OF_9999_S INT64_C(253402300799)

struct limit_calendar {
    GTimeZone *zone;
    /* The last bounds, since GLib searches a zone's changes one by one. So that they fit one atomic
     * word, they are in minutes: the start in 32 bits, and two lengths in 16 each. */
    _Atomic uint64_t last;
    char name[MAX_ZONE_SIZE + 1];
};

static bool is_in_the_database(const char *name) {
    const char *directory = g_getenv("TZDIR");
    char *path = g_build_filename(directory ? directory : "/usr/share/zoneinfo", name, NULL);
    bool found = g_file_test(path, G_FILE_TEST_IS_REGULAR);
    g_free(path);
    return found;
}

/* GLib would also take a path, and make up a zone for "UTC+5", which it puts 5 hours behind UTC. */
static bool is_zone_name(const char *name) {
    const char *first_part_end = name;
    while (g_ascii_isalpha(*first_part_end)) {
        first_part_end++;
    }
    return first_part_end > name && !strchr(name, '.') &&
           (*first_part_end == '\0' || *first_part_end == '/' || is_in_the_database(name));
}

caskit_status caskit__calendar_new(limit_calendar **calendar, caskit_bytes zone,
                                   caskit_error *error) {
    limit_calendar *self = calloc(1, sizeof *self);
    if (!self) {
        return CK_NO_MEMORY(error);
    }
    if (!zone.data) {
        self->zone = g_time_zone_new_utc();
    } else if (zone.size <= MAX_ZONE_SIZE) {
        memcpy(self->name, zone.data, zone.size);
        self->zone = is_zone_name(self->name) ? g_time_zone_new_identifier(self->name) : NULL;
    }
    if (!self->zone) {
        free(self);
        return CK_INVALID(error,
                          "'%.*s' is not a time zone in this system's database (tzdata); write one "
                          "as in Europe/Paris",
                          (int)CK_MIN(zone.size, MAX_ZONE_SIZE), (const char *)zone.data);
    }
    *calendar = self;
    return CASKIT_OK;
}

void caskit__calendar_free(limit_calendar *calendar) {
    if (calendar) {
        g_time_zone_unref(calendar->zone);
        free(calendar);
    }
}

const char *caskit__calendar_zone(const limit_calendar *calendar) {
    return calendar && calendar->name[0] ? calendar->name : NULL;
}

static int64_t offset_at(GTimeZone *zone, int64_t time_s) {
    return g_time_zone_get_offset(zone,
                                  g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, time_s));
}

/* Where the clocks change at midnight, a day begins at the first of two, or at the jump over it. */
static int64_t start_of_day_s(GTimeZone *zone, const GDate *date) {
    int64_t midnight_s = ((int64_t)g_date_get_julian(date) - GLIB_DAY_OF_1970) * DAY_S;
    int64_t before_s = offset_at(zone, midnight_s - DAY_S);
    int64_t after_s = offset_at(zone, midnight_s + DAY_S);
    bool has_changed = offset_at(zone, midnight_s - before_s) != before_s &&
                       offset_at(zone, midnight_s - after_s) == after_s;
    return midnight_s - (has_changed ? after_s : before_s);
}

static uint64_t find_bounds(GTimeZone *zone, uint64_t kind, int64_t now_s) {
    GDate date;
    g_date_clear(&date, 1);
    g_date_set_julian(&date,
                      (guint32)((now_s + offset_at(zone, now_s)) / DAY_S + GLIB_DAY_OF_1970));
    if (kind == CASKIT_RATELIMIT_CALENDAR_MONTH) {
        g_date_set_day(&date, 1);
    } else if (kind == CASKIT_RATELIMIT_CALENDAR_WEEK) {
        g_date_subtract_days(&date, (guint)(g_date_get_weekday(&date) - G_DATE_MONDAY));
    }
    uint64_t minutes[3];
    for (size_t i = 0; i < 3; i++) {
        minutes[i] = (uint64_t)CK_MAX(start_of_day_s(zone, &date), 0) / 60;
        if (kind == CASKIT_RATELIMIT_CALENDAR_MONTH) {
            g_date_add_months(&date, 1);
        } else {
            g_date_add_days(&date, kind == CASKIT_RATELIMIT_CALENDAR_WEEK ? 7 : 1);
        }
    }
    return minutes[0] << 32 | (minutes[1] - minutes[0]) << 16 | (minutes[2] - minutes[1]);
}

static void unpack_bounds(uint64_t packed, int64_t bounds_ms[3]) {
    bounds_ms[0] = (int64_t)(packed >> 32) * MINUTE_MS;
    bounds_ms[1] = bounds_ms[0] + (int64_t)(packed >> 16 & UINT16_MAX) * MINUTE_MS;
    bounds_ms[2] = bounds_ms[1] + (int64_t)(packed & UINT16_MAX) * MINUTE_MS;
}

void caskit__calendar_place(limit_calendar *calendar, limit_rule *rule, int64_t now_ms) {
    unpack_bounds(atomic_load_explicit(&calendar->last, memory_order_relaxed), rule->bounds_ms);
    if (now_ms < rule->bounds_ms[0] || now_ms >= rule->bounds_ms[1]) {
        uint64_t packed =
            find_bounds(calendar->zone, rule->kind, CK_MIN(now_ms / 1000, END_OF_9999_S));
        atomic_store_explicit(&calendar->last, packed, memory_order_relaxed);
        unpack_bounds(packed, rule->bounds_ms);
    }
}
