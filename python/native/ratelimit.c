#include "native.h"

#include <caskit/ratelimit_async.h>
#include <caskit/ratelimit_headers.h>

static void free_limiter(void *limiter) {
    caskit_ratelimit_close(limiter);
}

static void free_policy(void *policy) {
    caskit_ratelimit_policy_free(policy);
}

static const converter as_limiter = HANDLE(free_limiter);
static const converter as_policy = HANDLE(free_policy);

#define F(name) FIELD(caskit_ratelimit_options, name)
static const converter as_options =
    STRUCT(caskit_ratelimit_options, F(on_failure), F(history_ms), F(reserve_permits),
           F(reserve_ms), F(remember_refusal_ms));
#undef F

#define F(name) FIELD(caskit_ratelimit_rule, name)
static const converter as_rule =
    STRUCT(caskit_ratelimit_rule, F(label), F(limit), F(window_ms), F(shadow));
#undef F

#define F(name) FIELD(caskit_ratelimit_decision, name)
static const converter as_decision =
    STRUCT(caskit_ratelimit_decision, F(allowed), F(degraded), F(retry_after_ms), F(remaining),
           F(tightest_rule), F(incarnation), F(rule_remaining), F(rule_reset_ms),
           F(shadow_refusals), F(part), F(shadow_parts));
#undef F

static const converter as_part =
    STRUCT(caskit_ratelimit_part, FIELD_AS(&as_limiter, caskit_ratelimit_part, limiter),
           FIELD_AS(&as_policy, caskit_ratelimit_part, policy),
           FIELD(caskit_ratelimit_part, subject), FIELD(caskit_ratelimit_part, cost));

static caskit_status policy_parse(call_object *call) {
    const char *text = take_pointer(call, &as_text, "rules");
    return RUN(call, caskit_ratelimit_policy_parse, result(call, &as_policy), text);
}

static caskit_status policy_new(call_object *call) {
    return RUN(call, caskit_ratelimit_policy_new, result(call, &as_policy));
}

static caskit_status add_rule(call_object *call, __typeof__(caskit_ratelimit_policy_add) *add) {
    caskit_ratelimit_policy *policy = take_pointer(call, &as_policy, "policy");
    const char *label = take_pointer(call, &as_text, "label");
    uint64_t limit = take_uint64(call, "limit");
    uint64_t window_ms = take_uint64(call, "window");
    return RUN(call, add, policy, label, limit, window_ms);
}

static caskit_status policy_add(call_object *call) {
    return add_rule(call, caskit_ratelimit_policy_add);
}

static caskit_status policy_add_shadow(call_object *call) {
    return add_rule(call, caskit_ratelimit_policy_add_shadow);
}

static caskit_status policy_rules(call_object *call) {
    const caskit_ratelimit_policy *policy = take_pointer(call, &as_policy, "policy");
    size_t count = caskit_ratelimit_policy_rule_count(policy);
    caskit_ratelimit_rule *rules = result_array(call, &as_rule, count);
    caskit_status status = CASKIT_OK;
    for (size_t i = 0; i < count && status == CASKIT_OK; i++) {
        status = RUN(call, caskit_ratelimit_policy_rule, policy, i, &rules[i]);
    }
    return status;
}

static caskit_status ratelimit_open(call_object *call) {
    caskit_client *client = take_pointer(call, &as_client, "client");
    const char *name = take_pointer(call, &as_text, "name");
    const caskit_ratelimit_options *options = take_struct(call, &as_options, "options");
    return RUN(call, caskit_ratelimit_open, result(call, &as_limiter), client, name, options);
}

typedef struct request {
    caskit_ratelimit *limiter;
    const caskit_ratelimit_policy *policy;
    caskit_bytes subject;
    uint64_t cost;
} request;

static request take_request(call_object *call) {
    request asked;
    asked.limiter = take_pointer(call, &as_limiter, "limiter");
    asked.policy = take_pointer(call, &as_policy, "policy");
    asked.subject = take_bytes(call, "subject");
    asked.cost = take_uint64(call, "cost");
    return asked;
}

static caskit_status ratelimit_hit(call_object *call) {
    request asked = take_request(call);
    return START(call, caskit_ratelimit_hit_start, asked.limiter, asked.policy, asked.subject,
                 asked.cost, result(call, &as_decision));
}

static caskit_status ratelimit_hit_named(call_object *call) {
    request asked = take_request(call);
    caskit_bytes admission = take_bytes(call, "admission");
    return START(call, caskit_ratelimit_hit_named_start, asked.limiter, asked.policy, asked.subject,
                 asked.cost, admission, result(call, &as_decision));
}

static caskit_status ratelimit_hit_all(call_object *call) {
    size_t count;
    const caskit_ratelimit_part *parts = take_array(call, &as_part, "each part", &count);
    return START(call, caskit_ratelimit_hit_all_start, parts, count, result(call, &as_decision));
}

static caskit_status ratelimit_peek(call_object *call) {
    request asked = take_request(call);
    return START(call, caskit_ratelimit_peek_start, asked.limiter, asked.policy, asked.subject,
                 asked.cost, result(call, &as_decision));
}

static caskit_status ratelimit_refund(call_object *call) {
    caskit_ratelimit *limiter = take_pointer(call, &as_limiter, "limiter");
    caskit_bytes subject = take_bytes(call, "subject");
    caskit_bytes admission = take_bytes(call, "admission");
    return START(call, caskit_ratelimit_refund_start, limiter, subject, admission,
                 result(call, &as_uint64));
}

typedef struct forgetting {
    caskit_ratelimit *limiter;
    caskit_bytes subject;
    uint32_t *forgotten;
} forgetting;

static caskit_status forget(void *context, caskit_error *error) {
    const forgetting *given = context;
    return caskit_ratelimit_forget(given->limiter, given->subject, given->forgotten, error);
}

static caskit_status ratelimit_reset(call_object *call) {
    forgetting *given = allocate(call, 1, sizeof *given);
    if (given) {
        given->limiter = take_pointer(call, &as_limiter, "limiter");
        given->subject = take_bytes(call, "subject");
        given->forgotten = result(call, &as_uint32);
    }
    return START(call, caskit_call_start, forget, given);
}

static void add_header(void *headers, const char *name, const char *value) {
    PyObject *pair = PyErr_Occurred() ? NULL : Py_BuildValue("(ss)", name, value);
    if (pair) {
        PyList_Append(headers, pair);
        Py_DECREF(pair);
    }
}

static caskit_status ratelimit_headers(call_object *call) {
    const caskit_ratelimit_policy *policy = take_pointer(call, &as_policy, "policy");
    const caskit_ratelimit_decision *decision = take_struct(call, &as_decision, "decision");
    uint32_t styles = (uint32_t)take_uint64(call, "styles");
    PyObject *headers = PyList_New(0);
    return_object(call, headers);
    return RUN(call, caskit_ratelimit_headers, policy, decision, styles, add_header, headers);
}

static caskit_status ratelimit_address_subject(call_object *call) {
    caskit_bytes address = take_bytes(call, "address");
    char subject[CASKIT_RATELIMIT_ADDRESS_SUBJECT_SIZE];
    caskit_status status = RUN(call, caskit_ratelimit_address_subject, subject, address);
    return status == CASKIT_OK ? return_object(call, PyUnicode_FromString(subject)) : status;
}

const operation ratelimit_operations[] = {
    OPERATION(ratelimit_address_subject),
    OPERATION(ratelimit_hit),
    OPERATION(ratelimit_headers),
    OPERATION(ratelimit_peek),
    OPERATION(ratelimit_hit_named),
    OPERATION(ratelimit_hit_all),
    OPERATION(ratelimit_refund),
    OPERATION(ratelimit_reset),
    OPERATION(ratelimit_open),
    OPERATION(policy_parse),
    OPERATION(policy_new),
    OPERATION(policy_add),
    OPERATION(policy_add_shadow),
    OPERATION(policy_rules),
    {0},
};
