/* MariaDB and MySQL, as mysql://USER:PASSWORD@HOST:PORT/NAME?socket=PATH&ssl-ca=FILE. */
#include "database/driver.h"

#include <ctype.h>
#include <mysql.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A part that is left out is NULL, and comes from the [client] group of the usual option files. */
typedef struct mysql_url {
    char *text; /* The parts point into it. */
    char *user, *password, *host, *name, *socket, *ssl_ca;
    unsigned port;
} mysql_url;

/* Ends the text at the separator, and returns what follows, or NULL. */
static char *cut_at(char *text, int separator) {
    char *found = text ? strchr(text, separator) : NULL;
    if (found) {
        *found++ = '\0';
    }
    return found;
}

static bool decode(char **part) {
    char *to = *part;
    for (const char *from = to; from && *from; to++) {
        if (*from != '%') {
            *to = *from++;
            continue;
        }
        if (!isxdigit((unsigned char)from[1]) || !isxdigit((unsigned char)from[2]) ||
            strncmp(from, "%00", 3) == 0) {
            return false;
        }
        *to = (char)strtoul((char[]){from[1], from[2], '\0'}, NULL, 16);
        from += 3;
    }
    if (to) {
        *to = '\0';
        *part = **part ? *part : NULL;
    }
    return true;
}

static bool take_settings(mysql_url *url, char *setting) {
    for (char *next; setting; setting = next) {
        next = cut_at(setting, '&');
        char *value = cut_at(setting, '=');
        char **place = strcmp(setting, "socket") == 0   ? &url->socket
                       : strcmp(setting, "ssl-ca") == 0 ? &url->ssl_ca
                                                        : NULL;
        if (!place || !value) {
            return false;
        }
        *place = value;
    }
    return true;
}

static bool take_address(mysql_url *url, char *address) {
    bool is_bracketed = *address == '[';
    url->host = address + is_bracketed;
    char *rest = is_bracketed ? cut_at(address, ']') : address;
    char *port = cut_at(rest, ':');
    if (!rest || (is_bracketed && *rest) ||
        (port && (!*port || strlen(port) > 5 || port[strspn(port, "0123456789")]))) {
        return false;
    }
    url->port = port ? (unsigned)strtoul(port, NULL, 10) : 0;
    return url->port <= 65535;
}

/* Behind a bare @, / or ?, the rest of a password would pass for a host or a name, which messages
 * quote. Free `text` in any case. */
static bool parse(mysql_url *url, const char *whole) {
    *url = (mysql_url){.text = strdup(strstr(whole, "//") + 2)};
    char *last_at = url->text ? strrchr(url->text, '@') : NULL;
    if (!url->text || (last_at && last_at != strpbrk(url->text, "@/?"))) {
        return false;
    }
    char *address = last_at ? cut_at(url->text, '@') : url->text;
    url->user = last_at ? url->text : NULL;
    url->password = cut_at(url->user, ':');
    char *settings = cut_at(address, '?');
    url->name = cut_at(address, '/');
    return take_address(url, address) && take_settings(url, settings) &&
           !(url->name && strpbrk(url->name, "&=")) && decode(&url->user) &&
           decode(&url->password) && decode(&url->host) && decode(&url->name) &&
           decode(&url->socket) && decode(&url->ssl_ca);
}

static const char *find_fault(const char *whole) {
    mysql_url url;
    bool is_clear = parse(&url, whole);
    free(url.text);
    return is_clear ? NULL : MALFORMED_URL "; its settings are socket and ssl-ca";
}

static void set_options(MYSQL *connection, const mysql_url *url, int timeout_ms) {
    unsigned seconds = (unsigned)(timeout_ms - 1) / 1000 + 1;
    mysql_options(connection, MYSQL_READ_DEFAULT_GROUP, "client");
    mysql_options(connection, MYSQL_OPT_CONNECT_TIMEOUT, &seconds);
    mysql_options(connection, MYSQL_OPT_READ_TIMEOUT, &seconds);
    mysql_options(connection, MYSQL_OPT_WRITE_TIMEOUT, &seconds);
    mysql_options(connection, MYSQL_OPT_LOCAL_INFILE, &(unsigned){0});
    if (url->ssl_ca) {
        mysql_options(connection, MYSQL_OPT_SSL_CA, url->ssl_ca);
        mysql_options(connection, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &(my_bool){1});
    }
}

/* An option file may have chosen another character set, or reconnecting in the middle of a
 * transaction. Without strict mode, a value that does not fit would be cut to size. */
static bool set_up_session(MYSQL *connection) {
    return mysql_options(connection, MYSQL_OPT_RECONNECT, &(my_bool){0}) == 0 &&
           mysql_set_character_set(connection, "utf8mb4") == 0 &&
           mysql_query(connection, "SET autocommit = 1, sql_mode = 'STRICT_ALL_TABLES'") == 0;
}

static caskit_status connect_to_server(database *self, bool may_create, caskit_error *error) {
    (void)may_create;
    mysql_url url;
    MYSQL *connection = self->connection = parse(&url, self->url) ? mysql_init(NULL) : NULL;
    if (connection) {
        set_options(connection, &url, self->timeout_ms);
    }
    bool connected = connection &&
                     mysql_real_connect(connection, url.host, url.user, url.password, url.name,
                                        url.port, url.socket, 0) &&
                     set_up_session(connection);
    free(url.text);
    return connected ? CASKIT_OK
                     : database_fail(error, CASKIT_UNAVAILABLE, "MySQL",
                                     connection ? mysql_error(connection) : "out of memory");
}

static void disconnect(void *connection) {
    mysql_close(connection);
}

/* A prepared statement would cost another round trip. NULL when out of memory. */
static char *fill_in(MYSQL *connection, const char *sql, const char *const *parameters,
                     size_t count) {
    size_t size = strlen(sql) + 1;
    for (size_t i = 0; i < count; i++) {
        size += 2 * strlen(parameters[i]) + 1;
    }
    char *filled = malloc(size);
    char *next = filled;
    for (; filled && *sql; sql++) {
        if (*sql != '%' || *++sql == '%') {
            *next++ = *sql;
            continue;
        }
        *next++ = '\'';
        next += mysql_real_escape_string(connection, next, *parameters, strlen(*parameters));
        *next++ = '\'';
        parameters++;
    }
    if (filled) {
        *next = '\0';
    }
    return filled;
}

static caskit_status execute(void *self, const char *sql, const char *const *parameters,
                             size_t count, caskit_shardcounter_result *result,
                             caskit_error *error) {
    MYSQL *connection = ((database *)self)->connection;
    char *filled = fill_in(connection, sql, parameters, count);
    if (!filled) {
        return database_fail(error, CASKIT_NO_MEMORY, "MySQL", "out of memory");
    }
    MYSQL_RES *rows = mysql_query(connection, filled) == 0 ? mysql_store_result(connection) : NULL;
    free(filled);
    if (mysql_errno(connection) != 0) {
        return database_fail(error, caskit_shardcounter_sql_status(NULL, mysql_errno(connection)),
                             "MySQL", mysql_error(connection));
    }
    for (MYSQL_ROW row; rows && (row = mysql_fetch_row(rows));) {
        caskit_shardcounter_result_add(result, (const char *const *)row, mysql_num_fields(rows));
    }
    mysql_free_result(rows);
    return CASKIT_OK;
}

const database_driver mysql_driver = {CASKIT_SHARDCOUNTER_MYSQL,
                                      CASKIT_SHARDCOUNTER_PERCENT_S,
                                      find_fault,
                                      connect_to_server,
                                      disconnect,
                                      execute};
