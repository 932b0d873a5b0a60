/* Reads a YAML file, and words what is wrong with it as "FILE:LINE: cause". Every value is text. */
#ifndef TOOLS_SERVE_YAML_FILE_H
#define TOOLS_SERVE_YAML_FILE_H

#include <stdbool.h>
#include <yaml.h>

typedef struct yaml_file {
    const char *path;
    yaml_document_t document;
    char *joined; /* What yaml_file_list gave last. */
} yaml_file;

/* All that return false or NULL have warned of the cause. */

/* Gives the root. Close the file in any case. */
const yaml_node_t *yaml_file_open(yaml_file *self, const char *path);
void yaml_file_close(yaml_file *self);

static inline size_t line_of(const yaml_node_t *node) {
    return node->start_mark.line + 1;
}

bool yaml_file_fail(const yaml_file *self, size_t line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* `what` names the value in a message. */
const char *yaml_file_text(const yaml_file *self, const yaml_node_t *node, const char *what);
/* The same, or the items of a list with commas between. It lasts until the next call. */
const char *yaml_file_list(yaml_file *self, const yaml_node_t *node, const char *what);

/* Reads one entry of a mapping. `line` is that of its name. */
typedef bool (*yaml_entry_fn)(void *context, const char *name, size_t line,
                              const yaml_node_t *value);
bool yaml_file_each(yaml_file *self, const yaml_node_t *mapping, const char *what,
                    yaml_entry_fn read, void *context);

/* For a mapping whose names are fixed: sets values[i] to the value of names[i], and leaves it if
 * there is none. The names end with NULL. */
bool yaml_file_settings(yaml_file *self, const yaml_node_t *mapping, const char *what,
                        const char *const *names, const yaml_node_t **values);

#endif
