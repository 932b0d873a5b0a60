#include "input/record_format.h"

#include "cli/quantity.h"

#include <stdlib.h>
#include <string.h>

static bool read_fields(cli_context *cli, const char *option, key_fields *fields) {
    fields->names = calloc(cli->given_count, sizeof *fields->names);
    if (!fields->names) {
        return cli_fail(cli, CLI_FAILED, "out of memory");
    }
    for (const cli_given *given = cli->given; given < cli->given + cli->given_count; given++) {
        if (strcmp(given->option->name, option) != 0) {
            continue;
        }
        if (given->value[0] == '\0') {
            return cli_fail(cli, CLI_USAGE, "%s is empty", option);
        }
        fields->names[fields->count++] = given->value;
    }
    return true;
}

static bool read_separator(cli_context *cli, record_format *format) {
    const char *text = cli_value(cli, "--csv-separator");
    if (!text) {
        return true;
    }
    text = strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0 ? "\t" : text;
    format->separator = text[0];
    return (strlen(text) == 1 && !strchr("\"\r\n", text[0])) ||
           cli_fail(cli, CLI_USAGE,
                    "--csv-separator must be tab, or one byte other than a quote or a line break, "
                    "not '%s'",
                    text);
}

static bool read_quotes(cli_context *cli, record_format *format) {
    const char *text = cli_value(cli, "--csv-quotes");
    if (!text) {
        return true;
    }
    format->quotes = strcmp(text, "on") == 0 ? CSV_QUOTES_ON : CSV_QUOTES_OFF;
    return format->quotes == CSV_QUOTES_ON || strcmp(text, "off") == 0 ||
           cli_fail(cli, CLI_USAGE, "--csv-quotes must be on or off, not '%s'", text);
}

static bool read_header_line(cli_context *cli, record_format *format) {
    const char *text = cli_value(cli, "--csv-header-line");
    return !text || (quantity_parse_count(text, &format->header_line) && format->header_line > 0) ||
           cli_fail(cli, CLI_USAGE, "--csv-header-line must be a number from 1 on, not '%s'", text);
}

static bool read_keyless_action(cli_context *cli, record_format *format) {
    static const char *const names[] = {"stop", "pass", "skip"};
    const char *text = cli_value(cli, "--missing-key");
    if (!text) {
        return true;
    }
    if (format->syntax == KEY_IS_RECORD) {
        return cli_fail(cli, CLI_USAGE, "--missing-key needs --json-key or --csv-key");
    }
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        if (strcmp(text, names[i]) == 0) {
            format->keyless = (keyless_action)i;
            return true;
        }
    }
    return cli_fail(cli, CLI_USAGE, "--missing-key must be stop, pass or skip, not '%s'", text);
}

bool record_format_read(cli_context *cli, record_format *format) {
    bool json = cli_has(cli, "--json-key");
    bool csv = cli_has(cli, "--csv-key");
    *format = (record_format){
        .terminator = cli_has(cli, "-z") ? '\0' : '\n',
        .syntax = json  ? KEY_IN_JSON
                  : csv ? KEY_IN_CSV
                        : KEY_IS_RECORD,
    };
    if (csv && (json || cli_has(cli, "-z"))) {
        return cli_fail(cli, CLI_USAGE, "give --csv-key or %s, not both",
                        json ? "--json-key" : "-z");
    }
    static const char *const csv_options[] = {"--csv-separator", "--csv-quotes",
                                              "--csv-header-line"};
    for (size_t i = 0; i < sizeof csv_options / sizeof csv_options[0]; i++) {
        if (!csv && cli_has(cli, csv_options[i])) {
            return cli_fail(cli, CLI_USAGE, "%s needs --csv-key", csv_options[i]);
        }
    }
    return (!json || read_fields(cli, "--json-key", &format->fields)) &&
           (!csv || read_fields(cli, "--csv-key", &format->fields)) &&
           read_separator(cli, format) && read_quotes(cli, format) &&
           read_header_line(cli, format) && read_keyless_action(cli, format);
}

void record_format_free(record_format *format) {
    free(format->fields.names);
}
