#include "cli/commands.h"

#include <string.h>

enum {
    WIDTH = 79,
    OPTION_COLUMN = 26,
    MAX_WORD = 64,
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

void show_overview(FILE *out, const char *group) {
    fputs("Usage: caskit COMMAND [ARGUMENTS] [OPTIONS]\n\nCommands:\n", out);
    for (size_t i = 0; command_at(i); i++) {
        if (!group || command_in_group(command_at(i), group)) {
            fprintf(out, "  %-17s%s\n", command_at(i)->name, command_at(i)->summary);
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

static size_t least_of(size_t a, size_t b) {
    return a < b ? a : b;
}

size_t slip_distance(const char *typed, const char *known) {
    size_t known_length = least_of(strlen(known), MAX_WORD);
    size_t row[MAX_WORD + 1];
    for (size_t j = 0; j <= MAX_WORD; j++) {
        row[j] = j;
    }
    for (size_t i = 0; typed[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= known_length; j++) {
            size_t replaced = diagonal + (typed[i] != known[j - 1]);
            diagonal = row[j];
            row[j] = least_of(replaced, least_of(row[j], row[j - 1]) + 1);
        }
    }
    size_t distance = row[known_length];
    return distance <= 2 && distance < known_length ? distance : SIZE_MAX;
}
