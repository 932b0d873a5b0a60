/* The manual page, made from the same tables as --help. */
#include "cli/commands.h"
#include "commands/tables.h"

#include <stdio.h>

static const char introduction[] =
    ".SH NAME\n"
    "caskit \\- rate limits, Bloom filters, counters, carts, locks and IDs on memcached\n"
    ".SH SYNOPSIS\n"
    ".B caskit\n"
    "COMMAND [ARGUMENTS] [OPTIONS]\n"
    ".SH DESCRIPTION\n"
    "Each command gives the right answer or says that it cannot.\n"
    "Options may follow the arguments, and \\-\\- ends them.\n"
    "A duration is a whole number and a unit: 250ms, 10s, 5m, 2h or 31d.\n"
    ".PP\n"
    "Results go to standard output, one a line, with tabs between fields.\n"
    "Within a field, a backslash, tab, LF and CR are written \\e\\e, \\et, \\en and \\er.\n"
    "On a terminal and in messages, other control bytes are written as in \\ex1b.\n"
    "In JSON, a byte that is not UTF\\-8 is written as U+DC80 to U+DCFF.\n"
    "Warnings, summaries and progress go to standard error.\n"
    ".PP\n"
    "LF and CRLF end a line of input alike, and the last line needs no end.\n"
    "A leading UTF\\-8 byte\\-order mark is dropped, and nothing else is altered.\n"
    "Input may be compressed with gzip, bzip2, xz or zstd.\n"
    "UTF\\-16, a cut\\-off compressed file or a line over 65,536 bytes stops the command.\n"
    "A FILE of \\- is standard input.\n";

static const char closing[] =
    ".SH ENVIRONMENT\n"
    ".TP\nCASKIT_SERVERS\nThe servers, unless \\-\\-servers is given.\n"
    ".TP\nCASKIT_NAMESPACE\nThe namespace, unless \\-\\-namespace is given.\n"
    ".TP\nCASKIT_TRANSPORT\nThe transport, unless \\-\\-transport is given.\n"
    ".TP\nCASKIT_CLUSTER\n1 is the same as \\-\\-cluster.\n"
    ".TP\nCASKIT_LOCK_GUARD\noff is the same as \\-\\-no\\-guard.\n"
    ".TP\nCASKIT_TLS_CA\nA PEM file of the CAs to trust, in place of the system's.\n"
    ".TP\nCASKIT_TLS_CERT, CASKIT_TLS_KEY\nPEM files of a client certificate and its key.\n"
    ".TP\nCASKIT_TLS_NAME\nWhat the servers' certificates name, if not their hosts.\n"
    ".TP\nCASKIT_USER, CASKIT_PASSWORD\nFor memcached's text login (\\-Y).\n"
    ".TP\nCASKIT_SERVE_TOKEN\nWhat the callers of caskit serve must show.\n"
    ".SH EXIT STATUS\n"
    "Where several apply, the highest.\n"
    ".TP\n0\nDone, or yes.\n"
    ".TP\n1\nAn ordinary no: refused, absent or not found.\n"
    ".TP\n2\nWrong usage or input.\n"
    ".TP\n3\nFailed, and this step was not applied.\n"
    ".TP\n4\nState was lost, or a filter is missing or could not take "
    "every item. What could be answered is printed.\n"
    ".TP\n5\nThe outcome is unknown or could not be written, or "
    "counter feed or cluster change stopped part of the way.\n"
    ".SH SEE ALSO\n"
    ".BR memcached (1)\n";

static void put_line(const char *text) {
    fputs("\\&", stdout);
    for (; *text; text++) {
        const char *escape = *text == '\\'   ? "\\e"
                             : *text == '-'  ? "\\-"
                             : *text == '\'' ? "\\(aq"
                             : *text == '\n' ? "\n\\&"
                                             : NULL;
        escape ? fputs(escape, stdout) : putchar(*text);
    }
    putchar('\n');
}

static void put_words(const char *first, const char *second) {
    char both[256];
    snprintf(both, sizeof both, "%s %s", first, second ? second : "");
    put_line(both);
}

static void put_options(const cli_option *options) {
    for (; options && options->name; options++) {
        puts(".TP");
        put_words(options->name, options->value);
        put_line(options->help);
    }
}

static void manual(cli_context *cli) {
    printf(".TH CASKIT 1 \"\" \"caskit %s\"\n.nh\n.ad l\n%s.SH OPTIONS\n", caskit_version(),
           introduction);
    put_options(common_options);
    puts(".SH COMMANDS");
    for (size_t i = 0; command_at(cli, i); i++) {
        const cli_command *command = command_at(cli, i);
        puts(".SS");
        put_words(command->name, command->arguments);
        put_line(command->summary);
        puts(".PP");
        put_line(command->details);
        put_options(command->options);
        puts(".PP\n.RS\n.EX");
        put_line(command->example);
        puts(".EE\n.RE");
    }
    fputs(closing, stdout);
}

const cli_command manual_commands[] = {
    {
        .name = "manual",
        .arguments = "",
        .summary = "Print the manual page",
        .details = "Prints the source of the page that 'man caskit' shows once it is installed.",
        .example = "caskit manual | man -l -",
        .run = manual,
    },
    {0},
};
