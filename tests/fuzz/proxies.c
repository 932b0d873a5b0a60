#include "fuzz.h"

#include <caskit/ratelimit_headers.h>

#include <caskit-private/checks.h>

#include <stdio.h>
#include <stdlib.h>

/* Whatever a client puts into the header, the entry that its proxy appends is the answer. */
FUZZ_TARGET(forwarded_for) {
    char *text = fuzz_text(input);
    caskit_ratelimit_networks *proxies;
    caskit_ratelimit_networks_parse(&proxies, text, NULL);
    caskit_bytes peer = caskit_str("10.0.0.1");
    caskit_bytes found = caskit_ratelimit_client_address(peer, input, 2, proxies);
    char subject[CASKIT_RATELIMIT_ADDRESS_SUBJECT_SIZE];
    fuzz_check(caskit_ratelimit_address_subject(subject, found, NULL) == CASKIT_OK);

    char *header;
    fuzz_check(asprintf(&header, "%s, 192.0.2.7", text) > 0);
    found = caskit_ratelimit_client_address(peer, caskit_str(header), 1, NULL);
    fuzz_check(caskit__bytes_equal(found, caskit_str("192.0.2.7")));
    caskit_ratelimit_networks_free(proxies);
    free(header);
    free(text);
}
