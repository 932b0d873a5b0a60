#include "cli/output.h"

#include "cli/escape.h"
#include "cli/streams.h"

#include <inttypes.h>
#include <string.h>

void output_field(cli_context *cli, const char *name) {
    if (cli->json) {
        printf("%c\"%s\":", cli->in_record ? ',' : '{', name);
    } else if (cli->in_record) {
        putchar_unlocked('\t');
    }
    cli->in_record = true;
}

void output_bytes(cli_context *cli, const char *name, caskit_bytes value) {
    output_field(cli, name);
    if (cli->json) {
        escape_json(stdout, value);
    } else if (streams_output_is_terminal()) {
        escape_visibly(stdout, value);
    } else {
        escape_field(stdout, value);
    }
}

void output_text(cli_context *cli, const char *name, const char *value) {
    output_bytes(cli, name, CASKIT_STR(value));
}

void output_int(cli_context *cli, const char *name, int64_t value) {
    output_field(cli, name);
    printf("%" PRId64, value);
}

void output_uint(cli_context *cli, const char *name, uint64_t value) {
    output_field(cli, name);
    printf("%" PRIu64, value);
}

void output_bool(cli_context *cli, const char *name, bool value) {
    output_field(cli, name);
    fputs(value ? "true" : "false", stdout);
}

void output_incarnation(cli_context *cli, uint64_t incarnation) {
    char digits[17];
    snprintf(digits, sizeof digits, "%016" PRIx64, incarnation);
    output_text(cli, "incarnation", digits);
}

void output_end_record(cli_context *cli) {
    if (cli->json) {
        putchar_unlocked('}');
    }
    putchar_unlocked('\n');
    cli->in_record = false;
}

static bool report_failure(cli_context *cli, int cause) {
    if (cause != 0 && !cli->output_failed) {
        cli->output_failed = true;
        /* Not CLI_FAILED, which says that it is safe to run the command again. */
        cli_fail(cli, CLI_UNKNOWN, "cannot write the output: %s", strerror(cause));
    }
    return !cli->output_failed;
}

bool output_flush(cli_context *cli) {
    return report_failure(cli, streams_flush());
}

bool output_close(cli_context *cli) {
    return report_failure(cli, streams_close());
}
