/* Certificates and a login for real memcached, as files in the test's directory. */
#ifndef TESTS_CERTIFICATES_H
#define TESTS_CERTIFICATES_H

#include <harness/shell.h>

#define USER "alice"
#define PASSWORD "open-sesame"

/* memcached's flags. */
#define WITH_LOGIN " -Y logins"
#define WITH_CERTIFICATE(name) " -Z -o ssl_chain_cert=" name ".pem,ssl_key=" name ".key"
#define WITH_TLS WITH_CERTIFICATE("server")
#define WITH_CLIENT_CERTIFICATES WITH_TLS ",ssl_verify_mode=2,ssl_ca_cert=ca.pem"

/* The command's variables. */
#define TRUSTING " CASKIT_TLS_CA=ca.pem"
#define LOGGED_IN " CASKIT_USER=" USER " CASKIT_PASSWORD=" PASSWORD

/* Makes NAME.pem and NAME.key. `issuer` is another's name, or NULL for a certificate that signs
 * itself. `names` is a list as in "DNS:localhost,IP:127.0.0.1", or NULL. */
void make_certificate(const char *name, const char *issuer, const char *names);

/* Makes "ca", its "server" for localhost and 127.0.0.1, and the file "logins". */
void make_credentials(void);

/* A server on loopback that lasts until the next SECURE_TEST ends. */
server *secure_server(const char *flags);
/* Lends "127.0.0.1:PORT"'s port. */
const char *port_of(const server *self);

/* Exit 3 for each kind of first request, with `cause` and without the password in the message. */
void assert_turned_away(const char *variables, const char *servers, const char *cause);
/* A counter goes up by one. */
void assert_admitted(const char *variables, const char *servers);

/* For a test that begins with the files of make_credentials. */
#define SECURE_TEST(test) cmocka_unit_test_setup_teardown(test, secure_set_up, secure_tear_down)
int secure_set_up(void **state);
int secure_tear_down(void **state);

#endif
