#include "declare.h"

#include <caskit/ratelimit.h>
#include <caskit/ratelimit_headers.h>

HANDLE_TYPE(limiter, caskit_ratelimit_close);
HANDLE_TYPE(policy, caskit_ratelimit_policy_free);
HANDLE_TYPE(networks, caskit_ratelimit_networks_free);

static const converter as_options =
    STRUCT_OF(caskit_ratelimit_options, F(on_failure), F(history_ms), F(reserve_permits),
              F(reserve_ms), F(remember_refusal_ms), F(local_subjects));
static const converter as_rule =
    STRUCT_OF(caskit_ratelimit_rule, F(label), F(limit), DURATION(window), FLAG(shadow));
static const converter as_decision =
    STRUCT_OF(caskit_ratelimit_decision, FLAG(allowed), F(degraded), F(retry_after_ms),
              F(remaining), F(tightest_rule), F(incarnation), F(rule_remaining), F(rule_reset_ms),
              F(shadow_refusals), F(part), F(shadow_parts));
static const converter as_part =
    STRUCT_OF(caskit_ratelimit_part, AS(limiter, limiter), AS(policy, policy), F(subject), F(cost));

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

OPERATION(ratelimit_policy_parse, RESULT(policy), TEXT(rules));
OPERATION(ratelimit_policy_new, RESULT(policy));
OPERATION(ratelimit_policy_add, HANDLE(policy), TEXT(label), UINT64(limit), UINT64(window));
OPERATION(ratelimit_policy_add_shadow, HANDLE(policy), TEXT(label), UINT64(limit), UINT64(window));
OWN_OPERATION(policy_rules, THIS_CALL, HANDLE(policy));
OPERATION(ratelimit_open, RESULT(limiter), HANDLE(client), TEXT(name), STRUCT(options));
OPERATION(ratelimit_hit, HANDLE(limiter), HANDLE(policy), BYTES(subject), UINT64(cost),
          RESULT(decision));
OPERATION(ratelimit_hit_named, HANDLE(limiter), HANDLE(policy), BYTES(subject), UINT64(cost),
          BYTES(admission), RESULT(decision));
OPERATION(ratelimit_hit_all, EACH(part, part), RESULT(decision));
OPERATION(ratelimit_peek, HANDLE(limiter), HANDLE(policy), BYTES(subject), UINT64(cost),
          RESULT(decision));
OPERATION(ratelimit_refund, HANDLE(limiter), BYTES(subject), BYTES(admission), RESULT(uint64));
OPERATION(ratelimit_forget, HANDLE(limiter), BYTES(subject), RESULT(uint32));
OPERATION(ratelimit_headers, HANDLE(policy), STRUCT(decision), UINT32(styles), CONSTANT(add_header),
          THIS_CALL);
OWN_OPERATION(address_subject, THIS_CALL, BYTES(address));
OPERATION(ratelimit_networks_parse, RESULT(networks), TEXT(trusted_proxies));
OWN_OPERATION(client_address, THIS_CALL, BYTES(peer), BYTES(forwarded_for), UINT64(trusted_proxies),
              HANDLE(networks));
