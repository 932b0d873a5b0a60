#include "sql/statement.h"

#include "statuses.h"

#include <caskit-private/checks.h>
#include <caskit-private/utf8.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool caskit__is_sql_text(caskit_bytes bytes) {
    const unsigned char *next = bytes.data;
    for (size_t left = bytes.size, size; left > 0; left -= size, next += size) {
        uint32_t code;
        size = caskit__utf8_character(next, left, &code);
        if (size == 0 || code == 0) {
            return false;
        }
    }
    return true;
}

static void open_identifier(statement *self) {
    bool doubles_percent = self->table->options.placeholders == CASKIT_SHARDCOUNTER_PERCENT_S;
    caskit__buffer_append(&self->sql, "\"", 1);
    for (const char *next = self->table->name; *next; next++) {
        caskit__buffer_append(&self->sql, next, 1);
        if (*next == '"' || (*next == '%' && doubles_percent)) {
            caskit__buffer_append(&self->sql, next, 1);
        }
    }
}

void caskit__sql(statement *self, const char *sql) {
    for (; *sql; sql++) {
        if (*sql == '{') {
            open_identifier(self);
        } else {
            caskit__buffer_append(&self->sql, *sql == '}' ? "\"" : sql, 1);
        }
    }
}

void caskit__sql_number(statement *self, int64_t number) {
    char digits[24];
    (void)snprintf(digits, sizeof digits, "%" PRId64, number);
    caskit__sql(self, digits);
}

void caskit__sql_parameter(statement *self, caskit_bytes text) {
    caskit__buffer_append(&self->parameters, text.data, text.size);
    caskit__buffer_append(&self->parameters, "", 1);
    self->parameter_count++;
    uint64_t style = self->table->options.placeholders;
    if (style == CASKIT_SHARDCOUNTER_DOLLAR_NUMBERS) {
        caskit__sql(self, "$");
        caskit__sql_number(self, (int64_t)self->parameter_count);
    } else {
        caskit__sql(self, style == CASKIT_SHARDCOUNTER_PERCENT_S ? "%s" : "?");
    }
}

void caskit_shardcounter_result_add(caskit_shardcounter_result *result, const char *const *cells,
                                    size_t count) {
    if (!result->on_row || result->failure.status != CASKIT_OK) {
        return;
    }
    result->failure.status =
        cells && count == result->columns
            ? result->on_row(result->context, cells, &result->failure)
            : CK_FAIL(&result->failure, CASKIT_IO_ERROR, "a row has %zu cells in place of %zu",
                      count, result->columns);
}

static caskit_status execute(const statement *self, const char **parameters,
                             caskit_shardcounter_result *result, caskit_error *error) {
    const char *next = (const char *)self->parameters.data;
    for (size_t i = 0; i < self->parameter_count; i++, next += strlen(next) + 1) {
        parameters[i] = next;
    }
    const caskit_shardcounter_table_options *options = &self->table->options;
    caskit_error failure = {0};
    failure.status = options->execute(options->context, (const char *)self->sql.data, parameters,
                                      self->parameter_count, result, &failure);
    return ck_pass_on(failure.status == CASKIT_OK ? &result->failure : &failure, error);
}

caskit_status caskit__sql_run(statement *self, caskit_shardcounter_result *result,
                              caskit_error *error) {
    caskit__buffer_append(&self->sql, "", 1);
    const char **parameters = calloc(self->parameter_count + 1, sizeof *parameters);
    caskit_status status =
        parameters && !self->sql.failed && !self->parameters.failed
            ? execute(self, parameters, result ? result : &(caskit_shardcounter_result){0}, error)
            : CK_NO_MEMORY(error);
    free(parameters);
    caskit__buffer_free(&self->sql);
    caskit__buffer_free(&self->parameters);
    return status;
}

caskit_status caskit__sql_do(const caskit_shardcounter_table *table, const char *sql,
                             caskit_error *error) {
    statement plain = {.table = table};
    caskit__sql(&plain, sql);
    return caskit__sql_run(&plain, NULL, error);
}
