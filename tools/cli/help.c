#include "cli/help.h"

#include "cli/commands.h"

#include <string.h>

enum {
    WIDTH = 79,
    OPTION_COLUMN = 26,
};

/* Goes on from column `indent`, and ends the line. */
static void put_wrapped(FILE *out, const char *text, int indent) {
    int column = indent;
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column > indent && column + 1 + length > WIDTH) {
            fprintf(out, "\n%*s", indent, "");
            column = indent;
        }
        column += fprintf(out, "%s%.*s", column > indent ? " " : "", length, text);
        text += length;
        text += strspn(text, " ");
    }
    fputc('\n', out);
}

static void put_options(FILE *out, const char *title, const cli_option *options) {
    fprintf(out, "\n%s:\n", title);
    for (; options->name; options++) {
        int used = fprintf(out, "  %s %s", options->name, options->value ? options->value : "");
        bool fits = used < OPTION_COLUMN;
        fprintf(out, "%s%*s", fits ? "" : "\n", OPTION_COLUMN - (fits ? used : 0), "");
        put_wrapped(out, options->help, OPTION_COLUMN);
    }
}

void show_overview(const cli_context *cli, FILE *out, const char *group) {
    fputs("Usage: caskit COMMAND [ARGUMENTS] [OPTIONS]\n\nCommands:\n", out);
    for (size_t i = 0; command_at(cli, i); i++) {
        const cli_command *command = command_at(cli, i);
        if (!group || command_in_group(command, group)) {
            fprintf(out, "  %-17s%s\n", command->name, command->summary);
        }
    }
    put_options(out, "Options of every command", common_options);
    fputs("\nA duration is 250ms, 10s, 5m, 2h or 31d.\n"
          "Exit codes: 0 done or yes, 1 no, 2 wrong usage or input, 3 failed and not\n"
          "applied, 4 state lost, 5 outcome unknown.\n"
          "'caskit COMMAND --help' explains a command and gives an example.\n",
          out);
}

void show_command_help(const cli_command *command) {
    printf("Usage: caskit %s %s\n\n%s.\n\n", command->name, command->arguments, command->summary);
    put_wrapped(stdout, command->details, 0);
    if (command->options) {
        put_options(stdout, "Options", command->options);
    }
    put_options(stdout, "Options of every command", common_options);
    printf("\nExample:\n  %s\n", command->example);
}
