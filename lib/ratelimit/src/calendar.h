/* The bounds of days, weeks and months in a time zone. Any number of threads may share a calendar.
 */
#ifndef CASKIT_RATELIMIT_CALENDAR_H
#define CASKIT_RATELIMIT_CALENDAR_H

#include "rules.h"

typedef struct limit_calendar limit_calendar;

/* `zone` is a name in the system's database. With no `data` it is UTC. */
caskit_status caskit__calendar_new(limit_calendar **calendar, caskit_bytes zone,
                                   caskit_error *error);
void caskit__calendar_free(limit_calendar *calendar);

/* NULL if none was named. */
const char *caskit__calendar_zone(const limit_calendar *calendar);

/* Sets the rule's bounds for this time. A calendar serves one kind of rule. */
void caskit__calendar_place(limit_calendar *calendar, limit_rule *rule, int64_t now_ms);

#endif
