#include "http_request.h"

#include "cli/escape.h"
#include "http_state.h"

#include <stdarg.h>
#include <string.h>

caskit_bytes http_body(const http_request *self) {
    return buffer_bytes(&self->body);
}

caskit_bytes http_peer(const http_request *self) {
    return caskit_str(self->peer);
}

const char *http_query(const http_request *self, const char *name) {
    return mhd.MHD_lookup_connection_value(self->connection, MHD_GET_ARGUMENT_KIND, name);
}

typedef struct header_search {
    const char *name;
    byte_buffer *value;
    size_t count;
} header_search;

static enum MHD_Result take_header(void *context, enum MHD_ValueKind kind, const char *name,
                                   const char *value) {
    (void)kind;
    header_search *search = context;
    if (value && strcasecmp(name, search->name) == 0) {
        /* Applications do not see blanks at the end, so those must not make a new subject. */
        size_t size = strlen(value);
        while (size > 0 && (value[size - 1] == ' ' || value[size - 1] == '\t')) {
            size--;
        }
        buffer_append_text(search->value, search->count++ > 0 ? "," : "");
        buffer_append(search->value, value, size);
    }
    return MHD_YES;
}

caskit_bytes http_header(http_request *self, const char *name, size_t *count) {
    header_search search = {name, &self->server->header_value, 0};
    search.value->size = 0;
    search.value->failed = false;
    mhd.MHD_get_connection_values(self->connection, MHD_HEADER_KIND, take_header, &search);
    if (count) {
        *count = search.count;
    }
    return search.count > 0 && !search.value->failed ? buffer_bytes(search.value)
                                                     : (caskit_bytes){0};
}

void http_add_header(void *request, const char *name, const char *value) {
    byte_buffer *headers = &((http_request *)request)->server->headers;
    buffer_append(headers, name, strlen(name) + 1);
    buffer_append(headers, value, strlen(value) + 1);
}

FILE *http_output(http_request *self) {
    return self->server->output;
}

/* NULL when out of memory. */
static struct MHD_Response *make_response(http_server *self) {
    struct MHD_Response *response =
        fflush(self->output) != 0 || ferror(self->output) || self->headers.failed
            ? NULL
            : mhd.MHD_create_response_from_buffer(self->output_size, self->output_data,
                                                  MHD_RESPMEM_MUST_COPY);
    for (size_t at = 0; response && at < self->headers.size;) {
        const char *name = self->headers.data + at;
        const char *value = name + strlen(name) + 1;
        mhd.MHD_add_response_header(response, name, value);
        at += strlen(name) + strlen(value) + 2;
    }
    rewind(self->output);
    self->headers.size = 0;
    self->headers.failed = false;
    return response;
}

void http_answer(http_request *self, unsigned status, const char *content_type) {
    http_server *server = self->server;
    if (content_type) {
        http_add_header(self, "Content-Type", content_type);
    }
    if (server->is_draining) {
        http_add_header(self, "Connection", "close");
    }
    self->status = status;
    self->response = make_response(server);
    server->answers[status]++;
    enter(self, SENDING);
    if (self->is_suspended) {
        self->is_suspended = false;
        server->has_resumed = true;
        mhd.MHD_resume_connection(self->connection);
    }
}

bool http_fail(http_request *self, unsigned status, const char *format, ...) {
    char cause[600];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    fputs("{\"error\":", http_output(self));
    escape_json(http_output(self), caskit_str(cause));
    fputs("}\n", http_output(self));
    http_answer(self, status, HTTP_JSON);
    return false;
}
