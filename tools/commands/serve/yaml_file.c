#include "yaml_file.h"

#include "cli/cli.h"
#include "input/buffer.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

enum {
    MAX_FILE_SIZE = 4 << 20,
    MAX_DEPTH = 16,
};

bool yaml_file_fail(const yaml_file *self, size_t line, const char *format, ...) {
    char cause[800];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    cli_warn("%s:%zu: %s", self->path, line, cause);
    return false;
}

static bool read_whole(const char *path, byte_buffer *text) {
    FILE *file = fopen(path, "re");
    char block[4096];
    for (size_t size = 1; file && size > 0 && text->size <= MAX_FILE_SIZE && !text->failed;) {
        size = fread(block, 1, sizeof block, file);
        buffer_append(text, block, size);
    }
    const char *cause = !file || ferror(file) || text->failed ? strerror(errno)
                        : text->size > MAX_FILE_SIZE          ? "it is over 4 MiB"
                                                              : NULL;
    if (file) {
        (void)fclose(file);
    }
    if (cause) {
        cli_warn("cannot read %s: %s", path, cause);
    }
    return !cause;
}

static bool report_syntax(const yaml_file *self, const yaml_parser_t *parser, caskit_bytes text) {
    if (parser->error == YAML_READER_ERROR) {
        size_t line = 1;
        for (size_t i = 0; i < parser->problem_offset && i < text.size; i++) {
            line += ((const char *)text.data)[i] == '\n';
        }
        return yaml_file_fail(self, line, "%s; save the file as UTF-8", parser->problem);
    }
    /* libyaml's own words do not lead to a character that cannot be seen. */
    const char *hint = memmem(text.data, text.size, "\xc2\xa0", 2)
                           ? "; the file has a no-break space"
                       : memchr(text.data, '\t', text.size) ? "; indent with spaces, not tabs"
                                                            : "";
    return yaml_file_fail(self, parser->problem_mark.line + 1, "bad YAML: %s%s",
                          parser->problem ? parser->problem : "out of memory", hint);
}

/* libyaml takes quadratic time over deep nesting, and would leave a second document unread. */
static bool check_shape(yaml_file *self, yaml_parser_t *parser, caskit_bytes text) {
    int depth = 0, documents = 0;
    for (yaml_event_t event; yaml_parser_parse(parser, &event);) {
        yaml_event_type_t type = event.type;
        size_t line = event.start_mark.line + 1;
        yaml_event_delete(&event);
        depth += type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT;
        depth -= type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT;
        documents += type == YAML_DOCUMENT_START_EVENT;
        if (depth > MAX_DEPTH || documents > 1) {
            return yaml_file_fail(self, line, "%s",
                                  documents > 1 ? "a second document" : "nested too deeply");
        }
        if (type == YAML_STREAM_END_EVENT) {
            return documents > 0 || yaml_file_fail(self, 1, "the file has no settings");
        }
    }
    return report_syntax(self, parser, text);
}

static bool load(yaml_file *self, yaml_parser_t *parser, caskit_bytes text) {
    return yaml_parser_load(parser, &self->document) || report_syntax(self, parser, text);
}

static bool run_parser(yaml_file *self, caskit_bytes text,
                       bool (*pass)(yaml_file *, yaml_parser_t *, caskit_bytes)) {
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser)) {
        return yaml_file_fail(self, 1, "out of memory");
    }
    yaml_parser_set_input_string(&parser, text.data, text.size);
    bool ok = pass(self, &parser, text);
    yaml_parser_delete(&parser);
    return ok;
}

const yaml_node_t *yaml_file_open(yaml_file *self, const char *path) {
    *self = (yaml_file){.path = path};
    byte_buffer text = {0};
    bool ok = read_whole(path, &text) && run_parser(self, buffer_bytes(&text), check_shape) &&
              run_parser(self, buffer_bytes(&text), load);
    buffer_free(&text);
    return ok ? yaml_document_get_root_node(&self->document) : NULL;
}

void yaml_file_close(yaml_file *self) {
    yaml_document_delete(&self->document);
    free(self->joined);
}

const char *yaml_file_text(const yaml_file *self, const yaml_node_t *node, const char *what) {
    const char *text = node->type == YAML_SCALAR_NODE ? (char *)node->data.scalar.value : NULL;
    if (!text || text[0] == '\0' || strlen(text) != node->data.scalar.length) {
        yaml_file_fail(self, line_of(node), "%s %s", what,
                       !text     ? "must be one value, not a list or a mapping"
                       : text[0] ? "has a NUL"
                                 : "is empty");
        return NULL;
    }
    return text;
}

const char *yaml_file_list(yaml_file *self, const yaml_node_t *node, const char *what) {
    if (node->type != YAML_SEQUENCE_NODE) {
        return yaml_file_text(self, node, what);
    }
    byte_buffer joined = {0};
    const char *text = "";
    for (const yaml_node_item_t *item = node->data.sequence.items.start;
         text && item < node->data.sequence.items.top && joined.size <= MAX_FILE_SIZE; item++) {
        text = yaml_file_text(self, yaml_document_get_node(&self->document, *item), "an item");
        buffer_append_text(&joined, joined.size > 0 ? "," : "");
        buffer_append_text(&joined, text ? text : "");
    }
    buffer_append(&joined, "", 1);
    free(self->joined);
    self->joined = joined.data;
    if (text && (joined.failed || joined.size > MAX_FILE_SIZE)) {
        yaml_file_fail(self, line_of(node), "%s is too long", what);
        return NULL;
    }
    return text ? self->joined : NULL;
}

bool yaml_file_each(yaml_file *self, const yaml_node_t *mapping, const char *what,
                    yaml_entry_fn read, void *context) {
    if (mapping->type != YAML_MAPPING_NODE) {
        return yaml_file_fail(self, line_of(mapping), "%s must be lines of 'name: value'", what);
    }
    for (const yaml_node_pair_t *pair = mapping->data.mapping.pairs.start;
         pair < mapping->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = yaml_document_get_node(&self->document, pair->key);
        const char *name = yaml_file_text(self, key, "a name");
        if (!name || !read(context, name, line_of(key),
                           yaml_document_get_node(&self->document, pair->value))) {
            return false;
        }
    }
    return true;
}

typedef struct settings {
    const yaml_file *file;
    const char *const *names;
    const yaml_node_t **values;
} settings;

static bool take_setting(void *context, const char *name, size_t line, const yaml_node_t *value) {
    const settings *self = context;
    char known[200] = "";
    for (size_t i = 0; self->names[i]; i++) {
        if (strcmp(name, self->names[i]) == 0) {
            bool is_first = !self->values[i];
            self->values[i] = value;
            return is_first || yaml_file_fail(self->file, line, "'%s' is given twice", name);
        }
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", i > 0 ? ", " : "", self->names[i]);
    }
    return yaml_file_fail(self->file, line, "unknown setting '%s'; here there are %s", name, known);
}

bool yaml_file_settings(yaml_file *self, const yaml_node_t *mapping, const char *what,
                        const char *const *names, const yaml_node_t **values) {
    return yaml_file_each(self, mapping, what, take_setting, &(settings){self, names, values});
}
