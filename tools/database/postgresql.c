#include "database/driver.h"

#include "cli/library.h"

#include <libpq-fe.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

/* clang-format off */
#define FUNCTIONS(F)                                                                               \
    F(PQcancel) F(PQclear) F(PQconnectdbParams) F(PQconninfoFree) F(PQconninfoParse)               \
    F(PQconsumeInput) F(PQerrorMessage) F(PQfinish) F(PQfreeCancel) F(PQgetCancel)                 \
    F(PQgetResult) F(PQgetisnull) F(PQgetvalue) F(PQisBusy) F(PQnfields) F(PQntuples)              \
    F(PQresultErrorField) F(PQresultErrorMessage) F(PQresultStatus) F(PQsendQueryParams)           \
    F(PQsetNoticeProcessor) F(PQsocket) F(PQstatus)
/* clang-format on */

static LIBRARY_OF(FUNCTIONS) pq;

/* Whether a password may have ended up in a setting that libpq's messages quote. */
static bool may_hold_password(const PQconninfoOption *setting) {
    if (!setting->val || strstr(setting->keyword, "password")) {
        return false;
    }
    bool is_port = strcmp(setting->keyword, "port") == 0;
    return strcasestr(setting->val, "password=") ||
           (is_port && setting->val[strspn(setting->val, "0123456789,")] != '\0');
}

/* libpq would take the rest of a password behind a bare @ or / for a host, a port or a name. */
static const char *find_fault(const char *url) {
    const char *load_fault = LIBRARY_LOAD(&pq, "libpq.so.5", FUNCTIONS);
    if (load_fault) {
        return load_fault;
    }
    const char *login = strstr(url, "//") + 2;
    const char *last_at = strrchr(login, '@');
    bool is_clear = !last_at || last_at == strpbrk(login, "@/?");
    PQconninfoOption *settings = is_clear ? pq.PQconninfoParse(url, NULL) : NULL;
    is_clear = settings != NULL;
    for (const PQconninfoOption *each = settings; is_clear && each->keyword; each++) {
        is_clear = !may_hold_password(each);
    }
    pq.PQconninfoFree(settings);
    return is_clear ? NULL : MALFORMED_URL;
}

static void ignore_notice(void *context, const char *message) {
    (void)context, (void)message;
}

/* Settings before "dbname" are defaults, which the URL can change. They make a dead host show. */
static caskit_status connect_to_server(database *self, bool may_create, caskit_error *error) {
    (void)may_create;
    char seconds[16];
    char milliseconds[16];
    snprintf(seconds, sizeof seconds, "%d", (self->timeout_ms - 1) / 1000 + 1);
    snprintf(milliseconds, sizeof milliseconds, "%d", self->timeout_ms);
    const char *keywords[] = {
        "connect_timeout",           "tcp_user_timeout", "keepalives_idle", "keepalives_interval",
        "fallback_application_name", "dbname",           "client_encoding", NULL};
    const char *values[] = {seconds, milliseconds, "10", "5", "caskit", self->url, "UTF8", NULL};
    self->connection = pq.PQconnectdbParams(keywords, values, 1);
    if (pq.PQstatus(self->connection) != CONNECTION_OK) {
        return database_fail(error, CASKIT_UNAVAILABLE, "PostgreSQL",
                             pq.PQerrorMessage(self->connection));
    }
    pq.PQsetNoticeProcessor(self->connection, ignore_notice, NULL);
    return CASKIT_OK;
}

static void disconnect(void *connection) {
    pq.PQfinish(connection);
}

/* Setting statement_timeout instead would reach the other clients of a connection pooler. */
static bool cancel_if_late(PGconn *connection, int timeout_ms) {
    struct pollfd reply = {.fd = pq.PQsocket(connection), .events = POLLIN};
    while (pq.PQisBusy(connection)) {
        if (poll(&reply, 1, timeout_ms) == 0) {
            char ignored[256];
            PGcancel *cancel = pq.PQgetCancel(connection);
            pq.PQcancel(cancel, ignored, sizeof ignored);
            pq.PQfreeCancel(cancel);
            return true;
        }
        if (!pq.PQconsumeInput(connection)) {
            break;
        }
    }
    return false;
}

static void take_rows(const PGresult *rows, caskit_shardcounter_result *result) {
    for (int row = 0; row < pq.PQntuples(rows); row++) {
        const char *cells[CASKIT_SHARDCOUNTER_MAX_COLUMNS];
        int count = 0;
        for (; count < pq.PQnfields(rows); count++) {
            cells[count] =
                pq.PQgetisnull(rows, row, count) ? NULL : pq.PQgetvalue(rows, row, count);
        }
        caskit_shardcounter_result_add(result, cells, (size_t)count);
    }
}

static caskit_status take_reply(const PGresult *reply, bool was_late,
                                caskit_shardcounter_result *result, caskit_error *error) {
    if (pq.PQresultStatus(reply) == PGRES_COMMAND_OK ||
        pq.PQresultStatus(reply) == PGRES_TUPLES_OK) {
        take_rows(reply, result);
        return CASKIT_OK;
    }
    if (was_late) {
        return database_fail(error, CASKIT_UNAVAILABLE, "PostgreSQL",
                             "a statement took longer than --database-timeout");
    }
    const char *message = pq.PQresultErrorField(reply, PG_DIAG_MESSAGE_PRIMARY);
    const char *state = pq.PQresultErrorField(reply, PG_DIAG_SQLSTATE);
    return database_fail(error, caskit_shardcounter_sql_status(state, 0), "PostgreSQL",
                         message ? message : pq.PQresultErrorMessage(reply));
}

static caskit_status execute(void *context, const char *sql, const char *const *parameters,
                             size_t count, caskit_shardcounter_result *result,
                             caskit_error *error) {
    const database *self = context;
    PGconn *connection = self->connection;
    bool sent = pq.PQsendQueryParams(connection, sql, (int)count, NULL, parameters, NULL, NULL, 0);
    bool was_late = sent && cancel_if_late(connection, self->timeout_ms);
    PGresult *reply = sent ? pq.PQgetResult(connection) : NULL;
    caskit_status status = reply ? take_reply(reply, was_late, result, error)
                                 : database_fail(error, CASKIT_UNAVAILABLE, "PostgreSQL",
                                                 pq.PQerrorMessage(connection));
    for (; reply; reply = pq.PQgetResult(connection)) {
        pq.PQclear(reply);
    }
    return status;
}

const database_driver postgresql_driver = {CASKIT_SHARDCOUNTER_POSTGRESQL,
                                           CASKIT_SHARDCOUNTER_DOLLAR_NUMBERS,
                                           find_fault,
                                           connect_to_server,
                                           disconnect,
                                           execute};
