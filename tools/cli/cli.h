/* One run of the caskit command: its arguments, its client and its exit code. */
#ifndef TOOLS_CLI_H
#define TOOLS_CLI_H

#include <caskit/core.h>

#include <stdbool.h>

/* Where several apply, the highest is returned. */
typedef enum cli_exit {
    CLI_DONE = 0,
    CLI_NO = 1,
    CLI_USAGE = 2,
    CLI_FAILED = 3,
    CLI_STATE_LOST = 4,
    CLI_UNKNOWN = 5,
} cli_exit;

typedef struct cli_option {
    const char *name;  /* With its dashes. */
    const char *value; /* What help calls its value; NULL for a flag. */
    const char *help;
    bool repeats;
} cli_option;

typedef struct cli_context cli_context;

#define CLI_ANY SIZE_MAX

/* Lists of options and of commands end with a zeroed entry. */
typedef struct cli_command {
    const char *name; /* One word or two. */
    const char *arguments;
    size_t least_arguments;
    size_t most_arguments;
    const cli_option *options;
    const char *summary; /* One line. */
    const char *details; /* What it prints, and its exit codes. Wrapped when shown. */
    const char *example;
    void (*run)(cli_context *cli);
} cli_command;

typedef struct cli_given {
    const cli_option *option;
    const char *value;
} cli_given;

struct cli_context {
    const cli_command *const *tables; /* Of all commands. Ends in NULL. */
    const cli_command *command;
    char **arguments; /* Those after the command's name, less the options. Ends in NULL. */
    size_t argument_count;
    size_t arguments_before_dashes; /* How many came before `--`. */
    cli_given *given;
    size_t given_count;

    bool json;
    bool in_record;
    bool output_failed;
    caskit_client_options client_options;
    caskit_client *client;
    caskit_error error;
    int exit_code;
};

void cli_raise_exit(cli_context *cli, cli_exit code);

/* Prints "caskit: ..." on standard error, as one line with control characters escaped. */
void cli_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Warns, raises the exit code, and returns false. */
bool cli_fail(cli_context *cli, cli_exit code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

cli_exit cli_exit_for(caskit_status status);

/* For a call that was given `&cli->error`. Reports a failure, and returns whether there was none.
 */
bool cli_ok(cli_context *cli, caskit_status status);

bool cli_has(const cli_context *cli, const char *option);
/* NULL if it was not given. */
const char *cli_value(const cli_context *cli, const char *option);

/* Each reports bad text as wrong usage of `what`. NULL text leaves the number as it is. */
bool cli_parse_uint(cli_context *cli, const char *what, const char *text, uint64_t least,
                    uint64_t most, uint64_t *number);
bool cli_parse_int(cli_context *cli, const char *what, const char *text, int64_t *number);

/* The same for options. A duration of 0 is refused unless `zero_allowed`. */
bool cli_option_uint(cli_context *cli, const char *option, uint64_t least, uint64_t most,
                     uint64_t *number);
bool cli_option_duration(cli_context *cli, const char *option, bool zero_allowed,
                         uint64_t *duration_ms);

#endif
