#include "declare.h"

#include <caskit/ratelimit.h>
#include <caskit/ratelimit_headers.h>
#include <caskit/ratelimit_list.h>

HANDLE_TYPE(limiter, caskit_ratelimit_close);
HANDLE_TYPE(policy, caskit_ratelimit_policy_free);
HANDLE_TYPE(networks, caskit_ratelimit_networks_free);

static const converter as_options =
    STRUCT_OF(caskit_ratelimit_options, F(on_failure), F(history_ms), F(reserve_permits),
              F(reserve_ms), F(remember_refusal_ms), F(local_subjects));
static const converter as_rule =
    STRUCT_OF(caskit_ratelimit_rule, F(label), F(limit), DURATION(window), FLAG(shadow), F(kind),
              F(zone), OPTIONAL_DURATION(ban));
static const converter as_new_rule =
    STRUCT_OF(caskit_ratelimit_rule, F(label), F(limit), F(window_ms), F(shadow), F(kind), F(zone),
              F(ban_ms));
static const converter as_decision =
    STRUCT_OF(caskit_ratelimit_decision, FLAG(allowed), F(degraded), F(retry_after_ms),
              F(remaining), F(tightest_rule), F(incarnation), F(rule_remaining), F(rule_reset_ms),
              F(shadow_refusals), F(part), F(shadow_parts), F(blocked), F(after_loss));
static const converter as_part =
    STRUCT_OF(caskit_ratelimit_part, AS(limiter, limiter), AS(policy, policy), F(subject), F(cost));

/* The result for one part of a call. Only the first has the decision. */
typedef struct ticketed {
    size_t struct_size;
    caskit_ratelimit_decision decision;
    char ticket[CASKIT_RATELIMIT_TICKET_SIZE];
} ticketed;

static const converter as_ticketed = STRUCT_OF(ticketed, AS(decision, decision), F(ticket));

/* The Python function answers None if it cannot tell yet. */
static caskit_status on_restore(void *context, const caskit_ratelimit_period *period,
                                uint64_t *used) {
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *answer = call_back(
        context, Py_BuildValue("(y#sLL)", period->subject.data, (Py_ssize_t)period->subject.size,
                               period->label, period->start_ms, period->end_ms));
    bool is_known = answer && answer != Py_None;
    *used = is_known ? PyLong_AsUnsignedLongLong(answer) : 0;
    Py_XDECREF(answer);
    caskit_status status = end_callback(context, gil);
    return status == CASKIT_OK && !is_known ? CASKIT_NOT_FOUND : status;
}

static caskit_status ratelimit_open(caskit_ratelimit **limiter, caskit_client *client,
                                    const char *name, caskit_ratelimit_options *options,
                                    void *restore, caskit_error *error) {
    options->restore = restore ? on_restore : NULL;
    options->restore_context = restore;
    return caskit_ratelimit_open(limiter, client, name, options, error);
}

/* For a caller that has no use for the rest of the decision, which takes long to convert. */
static caskit_status ratelimit_allows(caskit_ratelimit *limiter,
                                      const caskit_ratelimit_policy *policy, caskit_bytes subject,
                                      uint64_t cost, uint32_t *allowed, caskit_error *error) {
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    caskit_status status = caskit_ratelimit_hit(limiter, policy, subject, cost, &decision, error);
    *allowed = decision.allowed;
    return status;
}

static caskit_status ratelimit_wait(caskit_ratelimit *limiter,
                                    const caskit_ratelimit_policy *policy, caskit_bytes subject,
                                    uint64_t cost, uint64_t wait_ms, ticketed *result,
                                    caskit_error *error) {
    result->decision = CASKIT_RATELIMIT_DECISION();
    return caskit_ratelimit_wait(limiter, policy, subject, cost, wait_ms, result->ticket,
                                 &result->decision, error);
}

static caskit_status ratelimit_reserve_all(caskit_ratelimit_part *parts, size_t count,
                                           const uint32_t *wants_ticket, size_t flag_count,
                                           ticketed *results, caskit_error *error) {
    for (size_t i = 0; i < count && i < flag_count; i++) {
        parts[i].ticket = wants_ticket[i] ? results[i].ticket : NULL;
    }
    results->decision = CASKIT_RATELIMIT_DECISION();
    return caskit_ratelimit_hit_all(parts, count, &results->decision, error);
}

static caskit_status policy_rules(call_object *call, const caskit_ratelimit_policy *policy,
                                  caskit_error *error) {
    size_t count = caskit_ratelimit_policy_rule_count(policy);
    caskit_ratelimit_rule *rules = result_array(call, &as_rule, count);
    caskit_status status = CASKIT_OK;
    for (size_t i = 0; rules && i < count && status == CASKIT_OK; i++) {
        status = caskit_ratelimit_policy_rule(policy, i, &rules[i], error);
    }
    return status;
}

static const converter as_list_options =
    STRUCT_OF(caskit_ratelimit_list_options, F(top), F(only_refused));
static const converter as_usage =
    STRUCT_OF(caskit_ratelimit_usage, F(subject), F(used), F(limit), DURATION(window),
              F(retry_after_ms), FLAG(blocked), FLAG(partial));
static const converter as_totals = STRUCT_OF(caskit_ratelimit_totals, F(unreadable));

static void on_usage(void *call, const caskit_ratelimit_usage *usage) {
    collect_row(call, &as_usage, usage);
}

static void add_header(void *call, const char *name, const char *value) {
    if (!PyErr_Occurred()) {
        append_to_last_argument(call, Py_BuildValue("(ss)", name, value));
    }
}

static caskit_status address_subject(call_object *call, caskit_bytes address, caskit_error *error) {
    char subject[CASKIT_RATELIMIT_ADDRESS_SUBJECT_SIZE];
    caskit_status status = caskit_ratelimit_address_subject(subject, address, error);
    return status == CASKIT_OK ? return_object(call, PyUnicode_FromString(subject)) : status;
}

static caskit_status client_address(call_object *call, caskit_bytes peer,
                                    caskit_bytes forwarded_for, uint64_t proxy_count,
                                    const caskit_ratelimit_networks *proxies, caskit_error *error) {
    (void)error;
    caskit_bytes found = caskit_ratelimit_client_address(peer, forwarded_for, proxy_count, proxies);
    return return_object(call, PyUnicode_DecodeLatin1(found.data, (Py_ssize_t)found.size, NULL));
}

/* clang-format off */
#define ONE_PART (void *result;, given->result = result_array(call, &as_ticketed, 1);, given->result)
/* clang-format on */

OPERATION(ratelimit_policy_parse, RESULT(policy), TEXT(rules));
OPERATION(ratelimit_policy_new, RESULT(policy));
OPERATION(ratelimit_policy_add_rule, HANDLE(policy), STRUCT(new_rule));
OWN_OPERATION(policy_rules, THIS_CALL, HANDLE(policy));
OWN_OPERATION(ratelimit_open, RESULT(limiter), HANDLE(client), TEXT(name), STRUCT(options),
              FUNCTION(restore));
OPERATION(ratelimit_hit, HANDLE(limiter), HANDLE(policy), BYTES(subject), UINT64(cost),
          RESULT(decision));
OWN_OPERATION(ratelimit_allows, HANDLE(limiter), HANDLE(policy), BYTES(subject), UINT64(cost),
              RESULT(uint32));
OPERATION(ratelimit_hit_named, HANDLE(limiter), HANDLE(policy), BYTES(subject), UINT64(cost),
          BYTES(admission), RESULT(decision));
OPERATION(ratelimit_hit_all, EACH(part, part), RESULT(decision));
OWN_OPERATION(ratelimit_reserve_all, EACH(part, part), EACH(uint32, flag),
              RESULT_FOR_EACH(ticketed, part));
OPERATION_OF(ratelimit_reserve, ratelimit_wait, HANDLE(limiter), HANDLE(policy), BYTES(subject),
             UINT64(cost), CONSTANT(0), ONE_PART);
OWN_OPERATION(ratelimit_wait, HANDLE(limiter), HANDLE(policy), BYTES(subject), UINT64(cost),
              UINT64(wait), ONE_PART);
OPERATION(ratelimit_charge, HANDLE(limiter), HANDLE(policy), BYTES(subject), UINT64(cost),
          RESULT(decision));
OPERATION(ratelimit_settle, HANDLE(limiter), BYTES(subject), TEXT(ticket), UINT64(cost));
OPERATION(ratelimit_release, HANDLE(limiter), BYTES(subject), TEXT(ticket));
OPERATION(ratelimit_renew, HANDLE(limiter), BYTES(subject), TEXT(ticket));
OPERATION(ratelimit_block, HANDLE(limiter), BYTES(subject), UINT64(duration));
OPERATION(ratelimit_peek, HANDLE(limiter), HANDLE(policy), BYTES(subject), UINT64(cost),
          RESULT(decision));
OPERATION(ratelimit_refund, HANDLE(limiter), BYTES(subject), BYTES(admission), RESULT(uint64));
OPERATION(ratelimit_forget, HANDLE(limiter), BYTES(subject), RESULT(uint32));
OPERATION(ratelimit_list, HANDLE(limiter), STRUCT(list_options), ROWS(on_usage), RESULT(totals));
OPERATION(ratelimit_headers, HANDLE(policy), STRUCT(decision), UINT32(styles), CONSTANT(add_header),
          THIS_CALL);
OWN_OPERATION(address_subject, THIS_CALL, BYTES(address));
OPERATION(ratelimit_networks_parse, RESULT(networks), TEXT(trusted_proxies));
OWN_OPERATION(client_address, THIS_CALL, BYTES(peer), BYTES(forwarded_for), UINT64(trusted_proxies),
              HANDLE(networks));
