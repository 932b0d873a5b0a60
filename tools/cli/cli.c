#include "cli/cli.h"

#include "cli/escape.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void cli_raise_exit(cli_context *cli, cli_exit code) {
    if ((int)code > cli->exit_code) {
        cli->exit_code = (int)code;
    }
}

__attribute__((format(printf, 1, 0))) static void warn(const char *format, va_list arguments) {
    char message[1024];
    vsnprintf(message, sizeof message, format, arguments);
    fputs("caskit: ", stderr);
    escape_message(stderr, CASKIT_STR(message));
    fputc('\n', stderr);
}

void cli_warn(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    warn(format, arguments);
    va_end(arguments);
}

bool cli_fail(cli_context *cli, cli_exit code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    warn(format, arguments);
    va_end(arguments);
    cli_raise_exit(cli, code);
    return false;
}

cli_exit cli_exit_for(caskit_status status) {
    switch (status) {
    case CASKIT_OK:
        return CLI_DONE;
    case CASKIT_NOT_FOUND:
        return CLI_NO;
    case CASKIT_INVALID_ARGUMENT:
        return CLI_USAGE;
    case CASKIT_STATE_LOST:
        return CLI_STATE_LOST;
    case CASKIT_OUTCOME_UNKNOWN:
        return CLI_UNKNOWN;
    default:
        return CLI_FAILED;
    }
}

bool cli_ok(cli_context *cli, caskit_status status) {
    if (status != CASKIT_OK) {
        cli_fail(cli, cli_exit_for(status), "%s", cli->error.message);
    }
    return status == CASKIT_OK;
}

const char *cli_value(const cli_context *cli, const char *option) {
    for (size_t i = 0; i < cli->given_count; i++) {
        if (strcmp(cli->given[i].option->name, option) == 0) {
            return cli->given[i].value;
        }
    }
    return NULL;
}

bool cli_has(const cli_context *cli, const char *option) {
    return cli_value(cli, option) != NULL;
}

static bool is_digits(const char *text) {
    return text[0] != '\0' && text[strspn(text, "0123456789")] == '\0';
}

bool cli_parse_uint(cli_context *cli, const char *what, const char *text, uint64_t least,
                    uint64_t most, uint64_t *number) {
    if (!text) {
        return true;
    }
    errno = 0;
    uint64_t parsed = strtoull(text, NULL, 10);
    if (!is_digits(text) || errno != 0 || parsed < least || parsed > most) {
        return cli_fail(cli, CLI_USAGE,
                        "%s must be a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", what,
                        least, most, text);
    }
    *number = parsed;
    return true;
}

bool cli_parse_int(cli_context *cli, const char *what, const char *text, int64_t *number) {
    if (!text) {
        return true;
    }
    errno = 0;
    int64_t parsed = strtoll(text, NULL, 10);
    if (!is_digits(text + (text[0] == '-' || text[0] == '+')) || errno != 0) {
        return cli_fail(cli, CLI_USAGE, "%s must be a whole number that fits 64 bits, not '%s'",
                        what, text);
    }
    *number = parsed;
    return true;
}

bool cli_option_uint(cli_context *cli, const char *option, uint64_t least, uint64_t most,
                     uint64_t *number) {
    return cli_parse_uint(cli, option, cli_value(cli, option), least, most, number);
}

bool cli_option_duration(cli_context *cli, const char *option, bool zero_allowed,
                         uint64_t *duration_ms) {
    const char *text = cli_value(cli, option);
    if (text && caskit_duration_parse(duration_ms, CASKIT_STR(text), &cli->error) != CASKIT_OK) {
        return cli_fail(cli, CLI_USAGE, "%s: %s", option, cli->error.message);
    }
    if (text && *duration_ms == 0 && !zero_allowed) {
        return cli_fail(cli, CLI_USAGE, "%s must be at least 1ms", option);
    }
    return true;
}
