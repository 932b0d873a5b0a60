/* Finds out why a server gives no answer to a read. A server hangs up on a protocol that it does
 * not speak, and says nothing, so each protocol is tried in turn. */
#include "doctor/exam.h"

#include "store/fault.h"

#include <caskit-private/checks.h>

#include <string.h>

typedef struct diagnosis {
    const char *words; /* Of the error, or in place of it. */
    const char *advice;
} diagnosis;

/* The first that fits counts. */
static const diagnosis known_errors[] = {
    {CK_CAUSE_NO_LOGIN, "set CASKIT_USER and CASKIT_PASSWORD, or the options user and password"},
    {CK_CAUSE_LOGIN_FAILED, "give a user and a password from the server's file of logins (-Y)"},
    {"mismatch", "connect by a name that the certificate has, or set CASKIT_TLS_NAME to one"},
    {"has expired", "renew the server's certificate, or set this host's clock"},
    {CK_CAUSE_CERTIFICATE, "set CASKIT_TLS_CA to the CA that signed it, and have the server send "
                           "any intermediate certificates"},
};

static const diagnosis tls_port = {"this port speaks TLS", "write tls:// before the server"};
static const diagnosis plain_port = {"this port does not speak TLS",
                                     "remove tls:// from the list, or start memcached with -Z"};
static const diagnosis sasl_port = {
    "the server wants a SASL login, which needs the binary protocol",
    "caskit has no SASL: start memcached with -Y in place of -S, or use a client certificate"};
static const diagnosis binary_port = {"the server speaks only the binary protocol",
                                      "start memcached without -B binary"};

static bool begins_with(const ck_probe_answer *answer, const char *text) {
    return memcmp(answer->bytes, text, strlen(text)) == 0;
}

static bool speaks_text(const ck_exam *exam) {
    ck_probe_answer answer =
        caskit__exam_probe(exam, false, CASKIT_STR("gets " CK_IDLE_KEY "\r\n"));
    return begins_with(&answer, "END\r\n") || begins_with(&answer, "CLIENT_E");
}

/* The least ClientHello. It is written out so that a build without OpenSSL can tell, too. */
static bool speaks_tls(const ck_exam *exam) {
    static const char hello[] = "\x16\x03\x01\x00\x2f"             /* A handshake record. */
                                "\x01\x00\x00\x2b\x03\x03"         /* ClientHello, TLS 1.2. */
                                "32 bytes that need not be random" /* No key is ever made. */
                                "\x00"                             /* No session. */
                                "\x00\x04\xc0\x2b\xc0\x2f"         /* ECDHE with AES-GCM. */
                                "\x01\x00";                        /* No compression. */
    ck_probe_answer answer =
        caskit__exam_probe(exam, false, (caskit_bytes){hello, sizeof hello - 1});
    /* A ServerHello or an alert. */
    return begins_with(&answer, "\x16\x03") || begins_with(&answer, "\x15\x03");
}

/* NULL for a server that has no binary protocol. */
static const diagnosis *try_binary(const ck_exam *exam, bool over_tls) {
    static const unsigned char list_sasl_mechanisms[24] = {0x80, 0x20};
    ck_probe_answer answer = caskit__exam_probe(
        exam, over_tls, (caskit_bytes){list_sasl_mechanisms, sizeof list_sasl_mechanisms});
    /* The status is success, or an authentication error if the server has no mechanism. */
    bool has_sasl = answer.bytes[6] == 0 && (answer.bytes[7] == 0 || answer.bytes[7] == 0x20);
    return !begins_with(&answer, "\x81\x20") ? NULL : has_sasl ? &sasl_port : &binary_port;
}

static const diagnosis *try_protocols(const ck_exam *exam, bool wants_tls) {
    if (speaks_text(exam)) {
        return wants_tls ? &plain_port : NULL;
    }
    if (!speaks_tls(exam)) {
        return try_binary(exam, false);
    }
    return wants_tls ? try_binary(exam, true) : &tls_port;
}

static bool report(const ck_exam *exam, const char *detail, const char *advice) {
    return caskit__exam_report(exam, "reachable", CASKIT_FINDING_UNFIT, advice, "%s", detail);
}

bool caskit__exam_report_unreachable(const ck_exam *exam) {
    const ck_call *call = &exam->call;
    const char *message = call->error.message;
    /* The message begins with the server's name, which may have any of the words in it. */
    const char *cause = strstr(message, ": ");
    for (size_t i = 0; cause && i < CK_COUNT(known_errors); i++) {
        if (strstr(cause, known_errors[i].words)) {
            return report(exam, message, known_errors[i].advice);
        }
    }
    /* A server that is silent would only keep each probe waiting too. */
    bool wants_tls = caskit_client_server_has_tls(call->client, exam->server);
    const diagnosis *found = call->timed_out ? NULL : try_protocols(exam, wants_tls);
    if (found) {
        return report(exam, found->words, found->advice);
    }
    if (cause && strstr(cause, "client certificate")) {
        return report(exam, message,
                      "if the server wants a client certificate, set CASKIT_TLS_CERT and "
                      "CASKIT_TLS_KEY to one that it trusts");
    }
    return caskit__exam_report_failure(exam, "reachable", call);
}
