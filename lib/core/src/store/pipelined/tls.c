#include "store/pipelined/tls.h"

#include "store/fault.h"
#include "system/fork_gate.h"

#include <caskit-private/checks.h>

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Between two waits, so that a peer which never pauses cannot hold up a deadline. */
    MAX_READS = 16,
    READ_SIZE = 64 << 10,
};

struct ck_tls_context {
    SSL_CTX *settings;
    BIO_METHOD *socket_method;
    char name[256]; /* What certificates must name in place of the host, or "". */
};

struct ck_tls {
    SSL *session;
    const ck_system *system;
    int fd;
    int socket_error; /* The last errno; 0 if the peer has closed the connection. */
    int reads;        /* Since OpenSSL was last told to wait. */
    char name[256];
};

/* OpenSSL's own socket BIO writes without MSG_NOSIGNAL, and would raise SIGPIPE. */
static int pass_result(BIO *bio, ssize_t result, int direction) {
    BIO_clear_retry_flags(bio);
    if (result == -EAGAIN) {
        BIO_set_flags(bio, direction | BIO_FLAGS_SHOULD_RETRY);
    } else if (result <= 0) {
        ((ck_tls *)BIO_get_data(bio))->socket_error = (int)-result;
    }
    return result < 0 ? -1 : (int)result;
}

static int socket_write(BIO *bio, const char *bytes, int size) {
    const ck_tls *tls = BIO_get_data(bio);
    ssize_t sent = tls->system->ops->send(tls->system->self, tls->fd, bytes, (size_t)size);
    return pass_result(bio, sent, BIO_FLAGS_WRITE);
}

static int socket_read(BIO *bio, char *bytes, int size) {
    ck_tls *tls = BIO_get_data(bio);
    const ck_system *system = tls->system;
    ssize_t received = tls->reads++ < MAX_READS
                           ? system->ops->receive(system->self, tls->fd, bytes, (size_t)size)
                           : -EAGAIN;
    /* After a short read the socket is empty, and asking again would waste a system call. */
    tls->reads = received < 0 ? 0 : received < size ? MAX_READS : tls->reads;
    return pass_result(bio, received, BIO_FLAGS_READ);
}

static long socket_control(BIO *bio, int command, long number, void *pointer) {
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

/* The first error is the cause. The queue is left empty, since the program may use OpenSSL too. */
static const char *take_reason(char *text, size_t size) {
    unsigned long code = ERR_peek_error();
    ERR_clear_error();
    if (ERR_GET_LIB(code) == ERR_LIB_SYS) {
        return strerror_r(ERR_GET_REASON(code), text, size);
    }
    const char *reason = ERR_reason_error_string(code);
    return reason ? reason : "no reason given";
}

static caskit_status cannot_use(const char *what, const char *path, caskit_error *error) {
    char text[96];
    return CK_FAIL(error, CASKIT_IO_ERROR, "cannot use %.300s as the %s: %s", path, what,
                   take_reason(text, sizeof text));
}

/* OpenSSL would ask at the terminal. */
static int give_no_passphrase(char *passphrase, int size, int writing, void *context) {
    (void)passphrase, (void)size, (void)writing, (void)context;
    return -1;
}

static caskit_status load_files(SSL_CTX *settings, const caskit_client_options *options,
                                caskit_error *error) {
    const char *authority = options->tls_ca_file;
    if (authority ? !SSL_CTX_load_verify_locations(settings, authority, NULL)
                  : !SSL_CTX_set_default_verify_paths(settings)) {
        return cannot_use("CA certificate (PEM)", authority ? authority : "the system's store",
                          error);
    }
    const char *certificate = options->tls_cert_file;
    if (!certificate) {
        return options->tls_key_file
                   ? CK_FAIL(error, CASKIT_IO_ERROR,
                             "cannot use the key %.300s without its client certificate",
                             options->tls_key_file)
                   : CASKIT_OK;
    }
    const char *key = options->tls_key_file ? options->tls_key_file : certificate;
    SSL_CTX_set_default_passwd_cb(settings, give_no_passphrase);
    if (!SSL_CTX_use_certificate_chain_file(settings, certificate)) {
        return cannot_use("client certificate (PEM)", certificate, error);
    }
    if (!SSL_CTX_use_PrivateKey_file(settings, key, SSL_FILETYPE_PEM) ||
        !SSL_CTX_check_private_key(settings)) {
        return cannot_use("client certificate's key (PEM, with no passphrase)", key, error);
    }
    return CASKIT_OK;
}

static caskit_status configure(ck_tls_context *self, const caskit_client_options *options,
                               caskit_error *error) {
    if (!(self->settings = SSL_CTX_new(TLS_client_method())) ||
        !(self->socket_method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "caskit socket"))) {
        return CK_NO_MEMORY(error);
    }
    const char *name = options->tls_server_name ? options->tls_server_name : "";
    if (snprintf(self->name, sizeof self->name, "%s", name) >= (int)sizeof self->name) {
        return CK_INVALID(error, "the TLS server name is too long");
    }
    BIO_meth_set_write(self->socket_method, socket_write);
    BIO_meth_set_read(self->socket_method, socket_read);
    BIO_meth_set_ctrl(self->socket_method, socket_control);
    /* The system's configuration may ask for more. */
    if (SSL_CTX_get_min_proto_version(self->settings) < TLS1_2_VERSION) {
        SSL_CTX_set_min_proto_version(self->settings, TLS1_2_VERSION);
    }
    SSL_CTX_set_options(self->settings, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(self->settings, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_set_default_read_buffer_len(self->settings, READ_SIZE);
    SSL_CTX_set_verify(self->settings, SSL_VERIFY_PEER, NULL);
    /* A private CA is often an intermediate one. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(self->settings), X509_V_FLAG_PARTIAL_CHAIN);
    ERR_clear_error();
    return load_files(self->settings, options, error);
}

caskit_status caskit__tls_context_new(ck_tls_context **context,
                                      const caskit_client_options *options, caskit_error *error) {
    *context = calloc(1, sizeof **context);
    if (!*context) {
        return CK_NO_MEMORY(error);
    }
    caskit__fork_gate_enter();
    caskit_status status = configure(*context, options, error);
    caskit__fork_gate_leave();
    return status;
}

void caskit__tls_context_free(ck_tls_context *context) {
    if (context) {
        caskit__fork_gate_enter();
        SSL_CTX_free(context->settings);
        BIO_meth_free(context->socket_method);
        caskit__fork_gate_leave();
        free(context);
    }
}

/* An address is checked as one, and is not sent as the server's name. */
static bool expect_name(ck_tls *tls) {
    X509_VERIFY_PARAM *check = SSL_get0_param(tls->session);
    size_t length = strlen(tls->name);
    if (length > 1 && tls->name[length - 1] == '.') {
        tls->name[length - 1] = '\0';
    }
    X509_VERIFY_PARAM_set_hostflags(check, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return X509_VERIFY_PARAM_set1_ip_asc(check, tls->name) ||
           (X509_VERIFY_PARAM_set1_host(check, tls->name, 0) &&
            SSL_set_tlsext_host_name(tls->session, tls->name));
}

static bool make_session(ck_tls *tls, const ck_tls_context *context) {
    tls->session = SSL_new(context->settings);
    BIO *socket = tls->session && expect_name(tls) ? BIO_new(context->socket_method) : NULL;
    if (!socket) {
        return false;
    }
    BIO_set_data(socket, tls);
    BIO_set_init(socket, 1);
    SSL_set_bio(tls->session, socket, socket);
    SSL_set_connect_state(tls->session);
    return true;
}

ck_tls *caskit__tls_new(const ck_tls_context *context, const ck_system *system, int fd,
                        const char *host) {
    ck_tls *tls = malloc(sizeof *tls);
    if (!tls) {
        return NULL;
    }
    *tls = (ck_tls){.system = system, .fd = fd};
    snprintf(tls->name, sizeof tls->name, "%s", context->name[0] ? context->name : host);
    caskit__fork_gate_enter();
    bool made = make_session(tls, context);
    caskit__fork_gate_leave();
    if (!made) {
        caskit__tls_free(tls);
        return NULL;
    }
    return tls;
}

void caskit__tls_free(ck_tls *tls) {
    if (tls) {
        caskit__fork_gate_enter();
        SSL_free(tls->session);
        caskit__fork_gate_leave();
        free(tls);
    }
}

static void explain_failure(const ck_tls *tls, int kind, ck_fault *fault) {
    char text[96];
    long verdict = SSL_get_verify_result(tls->session);
    const char *reason = take_reason(text, sizeof text);
    if (verdict != X509_V_OK) {
        caskit__fault(fault, CK_CAUSE_CERTIFICATE " for '%.100s': %s", tls->name,
                      X509_verify_cert_error_string(verdict));
    } else if (kind == SSL_ERROR_SSL) {
        caskit__fault(fault, "TLS failed: %s", reason);
    } else if (tls->socket_error != 0) {
        caskit__fault_errno(fault, tls->socket_error);
    } else {
        caskit__fault(fault, "the connection was closed");
    }
}

static void begin_step(void) {
    caskit__fork_gate_enter();
    ERR_clear_error();
}

static ssize_t outcome(const ck_tls *tls, int result, short *wanted, ck_fault *fault) {
    if (result > 0) {
        return result;
    }
    int kind = SSL_get_error(tls->session, result);
    if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE) {
        *wanted = kind == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
        return -EAGAIN;
    }
    explain_failure(tls, kind, fault);
    return SSL_get_verify_result(tls->session) == X509_V_OK ? -EPROTO : -EKEYREJECTED;
}

static ssize_t end_step(const ck_tls *tls, int result, short *wanted, ck_fault *fault) {
    ssize_t size = outcome(tls, result, wanted, fault);
    caskit__fork_gate_leave();
    return size;
}

ssize_t caskit__tls_handshake(ck_tls *tls, short *wanted, ck_fault *fault) {
    begin_step();
    int result = SSL_do_handshake(tls->session);
    /* Each short reply is a record, and would otherwise cost two system calls. */
    SSL_set_read_ahead(tls->session, result > 0);
    return end_step(tls, result, wanted, fault);
}

ssize_t caskit__tls_write(ck_tls *tls, caskit_bytes bytes, short *wanted, ck_fault *fault) {
    begin_step();
    return end_step(tls, SSL_write(tls->session, bytes.data, (int)bytes.size), wanted, fault);
}

ssize_t caskit__tls_read(ck_tls *tls, void *bytes, size_t size, short *wanted, ck_fault *fault) {
    begin_step();
    return end_step(tls, SSL_read(tls->session, bytes, (int)size), wanted, fault);
}
