/* Reads a rule's text as caskit, nginx, Python's `limits` and django-ratelimit spell it. Pure. */
#ifndef CASKIT_RATELIMIT_RULE_PARSER_H
#define CASKIT_RATELIMIT_RULE_PARSER_H

#include "rules.h"

typedef struct spelled_rule {
    caskit_bytes label;
    caskit_bytes zone; /* With no `data` if none is named. */
    limit_rule rule;
    const char *end; /* The separator or NUL after the rule. */
} spelled_rule;

/* Reads the first rule of `text`. The caller checks the label and the range of the numbers. */
caskit_status caskit__read_rule(spelled_rule *spelled, const char *text, caskit_error *error);

#endif
