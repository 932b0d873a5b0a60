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

static const char *meaning_of(const caskit_shardcounter_table *table, const char *term) {
    const char *each = (const char *)table->terms.data;
    while (strncmp(each, term, strlen(each)) != 0) {
        each += strlen(each) + 1;
        each += strlen(each) + 1;
    }
    return each + strlen(each) + 1;
}

void caskit__sql(statement *self, const char *sql) {
    for (const char *term; (term = strchr(sql, '{')); sql = strchr(term, '}') + 1) {
        const char *meaning = meaning_of(self->table, term);
        caskit__buffer_append(&self->sql, sql, (size_t)(term - sql));
        caskit__buffer_append(&self->sql, meaning, strlen(meaning));
    }
    caskit__buffer_append(&self->sql, sql, strlen(sql));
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

bool caskit__sql_is_bare_number(const statement *self, caskit_bytes name, int64_t *number) {
    char digits[24] = "";
    if (self->table->options.dialect != CASKIT_SHARDCOUNTER_SQLITE || name.size >= sizeof digits) {
        return false;
    }
    memcpy(digits, name.data, name.size);
    *number = strtoimax(digits, NULL, 10);
    (void)snprintf(digits, sizeof digits, "%" PRId64, *number);
    return caskit__bytes_equal(name, caskit_str(digits));
}

void caskit__sql_names(statement *self, const caskit_bytes *names, size_t count) {
    size_t before = self->parameter_count;
    for (size_t i = 0; i < count; i++) {
        if (caskit__is_sql_text(names[i])) {
            caskit__sql(self, self->parameter_count > before ? ", " : "");
            caskit__sql_parameter(self, names[i]);
        }
        int64_t number;
        if (caskit__sql_is_bare_number(self, names[i], &number)) {
            caskit__sql(self, ", ");
            caskit__sql_number(self, number);
        }
    }
    caskit__sql(self, self->parameter_count > before ? ")" : "NULL)");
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
