#include "certificates.h"

#include <string.h>

static server started[8];
static size_t started_count;

void make_certificate(const char *name, const char *issuer, const char *names) {
    assert_prints(shell("issuer=%s names=%s; openssl req -x509 -newkey ec -pkeyopt "
                        "ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=%s -keyout %s.key -out "
                        "%s.pem ${issuer:+-CA $issuer.pem -CAkey $issuer.key} "
                        "${names:+-addext subjectAltName=$names}",
                        issuer ? issuer : "", names ? names : "", name, name, name),
                  0, "");
}

void make_credentials(void) {
    make_certificate("ca", NULL, NULL);
    make_certificate("server", "ca", "DNS:localhost,IP:127.0.0.1");
    assert_prints(shell("echo " USER ":" PASSWORD " >logins"), 0, "");
}

server *secure_server(const char *flags) {
    require(started_count < COUNT(started));
    server_start_tcp(&started[started_count], flags);
    return &started[started_count++];
}

const char *port_of(const server *self) {
    return strchr(self->address, ':') + 1;
}

void assert_turned_away(const char *variables, const char *servers, const char *cause) {
    static const char *const commands[] = {"counter add c 1", "limit hit f u --rule 1/1s",
                                           "cart add c apple", "bloom create b --capacity 100"};
    for (size_t i = 0; i < COUNT(commands); i++) {
        const shell_result *result =
            shell("%s caskit %s --timeout 20s --servers %s", variables, commands[i], servers);
        assert_warns(result, 3, cause);
        assert_null(strstr(result->err, "sesame"));
        assert_null(strstr(result->err, "may or may not"));
    }
}

void assert_admitted(const char *variables, const char *servers) {
    assert_prints(shell("export %s CASKIT_SERVERS=%s; c=c$RANDOM$RANDOM; "
                        "caskit counter add $c 7 --timeout 20s && "
                        "caskit counter get $c --timeout 20s --json | grep -o '\"total\":[0-9]*'",
                        variables, servers),
                  0, "\"total\":7\n");
}

int secure_set_up(void **state) {
    int failure = fixture_set_up(state);
    make_credentials();
    return failure;
}

int secure_tear_down(void **state) {
    while (started_count > 0) {
        server_stop(&started[--started_count]);
    }
    return fixture_tear_down(state);
}
