#include "json_api.h"

#include "cli/quantity.h"
#include "input/text.h"
#include "limit_call.h"

#include <string.h>

enum {
    /* A hit that waits holds its connection. /v1/book takes longer waits. */
    LONGEST_WAIT_MS = 60000
};

typedef enum member {
    LIMIT,
    SUBJECT,
    ADDRESS,
    PLAN,
    COST,
    ID,
    TICKET,
    WAIT_MS,
    DURATION_MS,
    PARTS,
    MEMBER_COUNT,
} member;

static const char *const member_names[MEMBER_COUNT] = {
    "limit", "subject", "address", "plan",        "cost",
    "id",    "ticket",  "wait_ms", "duration_ms", "parts",
};

#define BIT(name) (1U << (name))
#define WHO (BIT(LIMIT) | BIT(SUBJECT) | BIT(ADDRESS))
#define SPENDING (WHO | BIT(PLAN) | BIT(COST))

typedef struct endpoint {
    const char *name;
    call_verb verb;
    unsigned takes; /* The members that it may have, */
    unsigned needs; /* and those that it must have. */
} endpoint;

static const endpoint endpoints[] = {
    {"hit", CALL_HIT, SPENDING | BIT(ID) | BIT(TICKET) | BIT(WAIT_MS) | BIT(PARTS), 0},
    {"peek", CALL_PEEK, SPENDING, 0},
    {"book", CALL_BOOK, SPENDING | BIT(TICKET), BIT(WAIT_MS)},
    {"charge", CALL_CHARGE, SPENDING, 0},
    {"refund", CALL_REFUND, WHO, BIT(ID)},
    {"reset", CALL_RESET, WHO, 0},
    {"block", CALL_BLOCK, WHO, BIT(DURATION_MS)},
    {"settle", CALL_SETTLE, WHO, BIT(TICKET) | BIT(COST)},
    {"release", CALL_RELEASE, WHO, BIT(TICKET)},
    {"renew", CALL_RENEW, WHO, BIT(TICKET)},
    {0},
};

/* One object of a request. A member that is null counts as missing. */
typedef struct members {
    http_request *request;
    call_verb verb;
    const json_value *at[MEMBER_COUNT];
} members;

static bool is_named(const json_value *value, const char *name) {
    return value->name.size == strlen(name) &&
           memcmp(value->name.data, name, value->name.size) == 0;
}

/* A misspelled member is refused, since ignoring it would spend something else than was meant. */
static bool read_members(members *self, const json_value *object, unsigned takes, unsigned needs) {
    if (object->kind != JSON_OBJECT) {
        return http_fail(self->request, 400, "each part must be an object");
    }
    unsigned seen = 0;
    for (const json_value *each = object->first; each; each = each->next) {
        member which = 0;
        while (which < MEMBER_COUNT && !is_named(each, member_names[which])) {
            which++;
        }
        if (!((takes | needs) & ~seen & BIT(which))) {
            return http_fail(self->request, 400, "'%.*s' is %s", (int)each->name.size,
                             (const char *)each->name.data,
                             seen & BIT(which) ? "given twice" : "not a member of this request");
        }
        seen |= BIT(which);
        self->at[which] = each->kind == JSON_NULL ? NULL : each;
    }
    for (member each = 0; each < MEMBER_COUNT; each++) {
        if (needs & BIT(each) && !self->at[each]) {
            return http_fail(self->request, 400, "'%s' is missing", member_names[each]);
        }
    }
    return true;
}

/* Both leave the result if the member is missing. A number serves as text, as for a user's ID. */
static bool read_text(const members *self, member which, caskit_bytes *text) {
    const json_value *value = self->at[which];
    if (!value) {
        return true;
    }
    *text = value->text;
    return ((value->kind == JSON_STRING || value->kind == JSON_NUMBER) && !value->has_bad_escape) ||
           http_fail(self->request, 400, "'%s' %s", member_names[which],
                     value->has_bad_escape ? JSON_BAD_ESCAPE : "must be a string");
}

static bool read_number(const members *self, member which, uint64_t least, uint64_t *number) {
    const json_value *value = self->at[which];
    return !value ||
           (value->kind == JSON_NUMBER && quantity_parse_digits(value->text, number) &&
            *number >= least) ||
           http_fail(self->request, 400, "'%s' must be a whole number, at least %d",
                     member_names[which], (int)least);
}

static bool add_subject(limit_call *to, const service *owner, const members *given) {
    http_request *request = given->request;
    if (!given->at[LIMIT] || !given->at[SUBJECT] == !given->at[ADDRESS]) {
        return http_fail(request, 400, "give 'limit', and either 'subject' or 'address'");
    }
    caskit_bytes name = {0};
    call_subject subject = {0};
    if (!read_text(given, LIMIT, &name) || !(subject.limit = find_limit(owner, request, name))) {
        return false;
    }
    subject.cost = subject.limit->cost;
    if (!read_text(given, SUBJECT, &subject.subject) ||
        !read_text(given, ADDRESS, &subject.address) || !read_text(given, PLAN, &subject.plan) ||
        !read_number(given, COST, given->verb == CALL_SETTLE ? 0 : 1, &subject.cost)) {
        return false;
    }
    const json_value *ticket = given->verb < CALL_SETTLE ? given->at[TICKET] : NULL;
    if (ticket && ticket->kind != JSON_BOOLEAN) {
        return http_fail(request, 400, "here 'ticket' must be true or false");
    }
    subject.wants_ticket = ticket && *(const char *)ticket->text.data == 't';
    if (given->at[PLAN] && !name_table_find(&subject.limit->plans, subject.plan)) {
        return http_fail(request, 400, "this limit has no plan '%.*s'", (int)subject.plan.size,
                         (const char *)subject.plan.data);
    }
    char network[CASKIT_RATELIMIT_ADDRESS_SUBJECT_SIZE];
    if (given->at[ADDRESS]) {
        caskit_error error;
        if (caskit_ratelimit_address_subject(network, subject.address, &error) != CASKIT_OK) {
            return http_fail(request, 400, "%s", error.message);
        }
        subject.subject = caskit_str(network);
    }
    return limit_call_add(to, &subject);
}

static bool add_parts(limit_call *to, const service *owner, const members *whole) {
    for (member each = 0; each < PARTS; each++) {
        if (whole->at[each]) {
            return http_fail(whole->request, 400, "'%s' cannot stand beside 'parts'",
                             member_names[each]);
        }
    }
    for (const json_value *part = whole->at[PARTS]->first; part; part = part->next) {
        members given = {.request = whole->request, .verb = whole->verb};
        if (!read_members(&given, part, SPENDING | BIT(TICKET), 0) ||
            !add_subject(to, owner, &given)) {
            return false;
        }
    }
    return true;
}

static size_t count_elements(const json_value *array) {
    size_t count = 0;
    for (const json_value *each = array->first; array->kind == JSON_ARRAY && each;
         each = each->next) {
        count++;
    }
    return count;
}

static bool read_order(const members *given, call_order *order) {
    bool takes_ticket = given->verb >= CALL_SETTLE;
    if (!read_text(given, takes_ticket ? TICKET : ID, &order->receipt) ||
        !read_number(given, WAIT_MS, 0, &order->duration_ms) ||
        !read_number(given, DURATION_MS, 1, &order->duration_ms)) {
        return false;
    }
    const char *fault = NULL;
    if (takes_ticket && order->receipt.data &&
        memchr(order->receipt.data, 0, order->receipt.size)) {
        fault = "the ticket is damaged";
    } else if (given->verb == CALL_HIT && order->duration_ms > LONGEST_WAIT_MS) {
        fault = "a hit waits for 60000 ms at most; for longer, use /v1/book";
    } else if (given->at[ID] && order->duration_ms > 0) {
        fault = "a hit that waits takes no 'id'; ask for a ticket";
    }
    return !fault || http_fail(given->request, 400, "%s", fault);
}

static void start(service *owner, const members *given) {
    const json_value *parts = given->at[PARTS];
    call_order order = {.verb = given->verb, .refusal_status = 429, .has_parts = parts};
    limit_call *call = read_order(given, &order) ? limit_call_new(owner, given->request, &order,
                                                                  parts ? count_elements(parts) : 1)
                                                 : NULL;
    if (call && (parts ? add_parts : add_subject)(call, owner, given)) {
        limit_call_start(call);
    } else if (call) {
        limit_call_free(call);
    }
}

void json_api(service *owner, http_request *request, const char *verb) {
    const endpoint *called = endpoints;
    while (called->name && strcmp(called->name, verb) != 0) {
        called++;
    }
    const char *fault =
        called->name ? json_record_parse(&owner->json, text_without_bom(http_body(request))) : NULL;
    members given = {.request = request, .verb = called->verb};
    if (!called->name) {
        http_fail(request, 404, "there is no call '%s'", verb);
    } else if (fault) {
        /* What follows a semicolon is advice on files. */
        http_fail(request, 400, "bad JSON: %.*s", (int)strcspn(fault, ";"), fault);
    } else if (read_members(&given, owner->json.root, called->takes, called->needs)) {
        start(owner, &given);
    }
}
