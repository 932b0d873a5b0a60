#include "fuzz.h"

#include <caskit-private/checks.h>
#include <caskit-private/codec.h>
#include <caskit-private/envelope.h>
#include <caskit/client.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Whatever is accepted can be written to, and then proves that write. */
FUZZ_TARGET(envelope) {
    static const ck_kind kind = {.name = "value", .format = 1};
    ck_envelope envelope;
    caskit_error error;
    if (caskit__envelope_decode(&envelope, input, &kind, &error) != CASKIT_OK) {
        fuzz_check(error.status == CASKIT_CORRUPT_VALUE);
        return;
    }
    ck_reader reader = caskit__reader(envelope.body);
    fuzz_check(caskit__read_bytes(&reader, SIZE_MAX).size <= envelope.body.size);
    fuzz_check(caskit__envelope_incarnation(&envelope) != 0);

    ck_attempt attempt = {7, envelope.origin, envelope.version, envelope.version + 1};
    fuzz_check(caskit__envelope_judge(&envelope, &attempt) == CK_UNCHANGED);
    envelope.version++;
    caskit__envelope_sign(&envelope, attempt.writer, 2 + input.size % (CK_MAX_WRITERS - 1),
                          INT64_C(1800000000000));
    ck_buffer out = {0};
    caskit__envelope_encode(&out, &envelope, &kind);
    ck_envelope again;
    if (caskit__envelope_decode(&again, caskit__buffer_bytes(&out), &kind, NULL) == CASKIT_OK) {
        fuzz_check(caskit__envelope_judge(&again, &attempt) == CK_LANDED);
        fuzz_check(caskit__bytes_equal(again.body, envelope.body));
    } else {
        fuzz_check(envelope.version > UINT64_C(1) << 62);
    }
    caskit__buffer_free(&out);
}

FUZZ_TARGET(duration) {
    uint64_t duration_ms;
    if (caskit_duration_parse(&duration_ms, input, NULL) == CASKIT_OK) {
        char text[32];
        uint64_t again_ms;
        snprintf(text, sizeof text, "%" PRIu64 "ms", duration_ms);
        fuzz_check(duration_ms <= CASKIT_MAX_DURATION_MS);
        fuzz_check(caskit_duration_parse(&again_ms, caskit_str(text), NULL) == CASKIT_OK);
        fuzz_check(again_ms == duration_ms);
    }
}

/* A new client hands the list to libmemcached, and neither resolves a name nor connects. */
FUZZ_TARGET(servers) {
    char *text = fuzz_text(input);
    caskit_client *client;
    caskit_status status =
        caskit_client_new(&client, &CASKIT_CLIENT_OPTIONS(.servers = text), NULL);
    size_t count = caskit_client_server_count(client);
    fuzz_check(status == (count > 0 ? CASKIT_OK : CASKIT_INVALID_ARGUMENT));
    fuzz_check(count <= CASKIT_MAX_SERVERS);
    caskit_client_free(client);
    free(text);
}
