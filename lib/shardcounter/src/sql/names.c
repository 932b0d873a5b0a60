/* Reads the names in a table's options, and gives each term of our SQL its meaning. */
#include "sql/statement.h"

#include <caskit-private/checks.h>

#include <string.h>
#include <strings.h>

enum {
    MAX_PARTS = 3
};

typedef struct dotted_name {
    size_t count;
    char parts[MAX_PARTS][MAX_PART_SIZE + 1];
} dotted_name;

static bool is_identifier(const char *text) {
    return text && *text && strlen(text) <= MAX_PART_SIZE && caskit__is_sql_text(caskit_str(text));
}

/* A part is quoted only if its closing quote ends it. Any other quote is a character of the name.
 */
static bool split_name(dotted_name *name, const char *text, size_t least, size_t most) {
    *name = (dotted_name){0};
    for (bool goes_on = text != NULL; goes_on; goes_on = *text++ == '.') {
        const char *closing = *text == '"' ? strchr(text + 1, '"') : NULL;
        bool is_quoted = closing && (closing[1] == '.' || closing[1] == '\0');
        size_t size = is_quoted ? (size_t)(closing - ++text) : strcspn(text, ".");
        if (name->count == most || size > MAX_PART_SIZE) {
            return false;
        }
        memcpy(name->parts[name->count], text, size);
        if (!is_identifier(name->parts[name->count++])) {
            return false;
        }
        text += size + is_quoted;
    }
    return name->count >= least;
}

static void put(caskit_shardcounter_table *table, const char *text) {
    caskit__buffer_append(&table->terms, text, strlen(text));
}

/* Ends the meaning of the term before it. */
static void begin_term(caskit_shardcounter_table *table, const char *term) {
    caskit__buffer_append(&table->terms, "", table->terms.size > 0);
    caskit__buffer_append(&table->terms, term, strlen(term) + 1);
}

static void define(caskit_shardcounter_table *table, const char *term, const char *sql) {
    begin_term(table, term);
    put(table, sql);
}

/* SQLite would take a misspelt name in double quotes for a string. */
static void put_identifier(caskit_shardcounter_table *table, const char *const *pieces) {
    uint64_t dialect = table->options.dialect;
    const char *quote =
        dialect == CASKIT_SHARDCOUNTER_SQLITE || dialect == CASKIT_SHARDCOUNTER_MYSQL ? "`" : "\"";
    bool doubles_percent = table->options.placeholders == CASKIT_SHARDCOUNTER_PERCENT_S;
    put(table, quote);
    for (; *pieces; pieces++) {
        for (const char *next = *pieces; *next; next++) {
            caskit__buffer_append(&table->terms, next, 1);
            caskit__buffer_append(&table->terms, next,
                                  *next == *quote || (*next == '%' && doubles_percent));
        }
    }
    put(table, quote);
}

#define PIECES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* `schema` may be NULL. */
static void define_name(caskit_shardcounter_table *table, const char *term, const char *schema,
                        const char *const *pieces) {
    begin_term(table, term);
    if (schema) {
        put_identifier(table, PIECES(schema));
        put(table, ".");
    }
    put_identifier(table, pieces);
}

static void define_dialect(caskit_shardcounter_table *table) {
    bool is_mysql = table->options.dialect == CASKIT_SHARDCOUNTER_MYSQL;
    define(table, "{text}", is_mysql ? "CHAR" : "TEXT");
    /* MySQL's own types of text ignore case and spaces at the end. */
    define(table, "{exact}", is_mysql ? "BINARY" : "TEXT");
    define(table, "{exact_column}", is_mysql ? "VARBINARY(3072)" : "TEXT");
    /* MariaDB and MySQL each read only one of these comments. */
    define(table, "{name_column}",
           is_mysql ? "VARCHAR(768) CHARACTER SET utf8mb4 /*M! COLLATE utf8mb4_nopad_bin */ "
                      "/*!80017 COLLATE utf8mb4_0900_bin */"
                    : "TEXT");
    define(table, "{engine}", is_mysql ? " ENGINE = InnoDB" : "");
    /* PostgreSQL's weaker lock lets the site insert likes that refer to the row. */
    define(table, "{lock}", is_mysql ? "FOR UPDATE" : "FOR NO KEY UPDATE");
}

static void define_tables(caskit_shardcounter_table *table, const char *schema, const char *name) {
    const caskit_shardcounter_table_options *options = &table->options;
    define_name(table, "{table}", schema, PIECES(name));
    if (options->key_column) {
        define_name(table, "{key}", NULL, PIECES(options->key_column));
        define_name(table, "{total}", NULL, PIECES(options->total_column));
        define_name(table, "{cursor}", schema, PIECES(name, "_", options->total_column, "_sync"));
        define_name(table, "{checkpoints}", schema,
                    PIECES(name, "_", options->total_column, "_rows"));
        return;
    }
    define(table, "{key}", "name");
    define(table, "{total}", "total");
    define_name(table, "{cursor}", schema, PIECES(name, "_sync"));
    define_name(table, "{dotted_cursor}", NULL, PIECES(schema ? schema : "", ".", name, "_sync"));
    /* SQLite wants the schema with the index, and PostgreSQL with the table. */
    bool is_sqlite = options->dialect == CASKIT_SHARDCOUNTER_SQLITE;
    define_name(table, "{index}", is_sqlite ? schema : NULL, PIECES(name, "_name"));
    define_name(table, "{indexed}", is_sqlite ? NULL : schema, PIECES(name));
}

caskit_status caskit__table_define_terms(caskit_shardcounter_table *table, caskit_error *error) {
    const caskit_shardcounter_table_options *options = &table->options;
    bool is_sites = options->key_column || options->total_column;
    if (is_sites &&
        (!is_identifier(options->key_column) || !is_identifier(options->total_column))) {
        return CK_INVALID(error, "give both the key column and the total column, in UTF-8");
    }
    /* Else the syncer would add to the keys. Only PostgreSQL tells columns apart by their case. */
    bool ignores_case = options->dialect != CASKIT_SHARDCOUNTER_POSTGRESQL;
    if (is_sites && (ignores_case ? strcasecmp(options->key_column, options->total_column)
                                  : strcmp(options->key_column, options->total_column)) == 0) {
        return CK_INVALID(error, "the key column and the total column must differ");
    }
    dotted_name name;
    if (!split_name(&name, options->name, 1, 2) ||
        strlen(name.parts[name.count - 1]) + (is_sites ? 1 + strlen(options->total_column) : 0) >
            CASKIT_SHARDCOUNTER_MAX_TABLE_NAME) {
        return CK_INVALID(
            error, "a table's name must be 1 to %d bytes of UTF-8%s, after any schema and a dot",
            CASKIT_SHARDCOUNTER_MAX_TABLE_NAME, is_sites ? " with its total column's" : "");
    }
    dotted_name source;
    if (options->recount_from && !split_name(&source, options->recount_from, 2, MAX_PARTS)) {
        return CK_INVALID(
            error, "recount from TABLE.COLUMN or SCHEMA.TABLE.COLUMN, such as post_likes.post_id");
    }
    if (options->dialect == CASKIT_SHARDCOUNTER_COMMON_SQL && (is_sites || options->recount_from)) {
        return CK_INVALID(error, "columns of your own and recounts need the database's dialect");
    }
    if (name.count == 2) {
        memcpy(table->schema, name.parts[0], sizeof table->schema);
    }
    memcpy(table->name, name.parts[name.count - 1], sizeof table->name);
    define_dialect(table);
    define_tables(table, *table->schema ? table->schema : NULL, table->name);
    if (options->recount_from) {
        define_name(table, "{source}", source.count == MAX_PARTS ? source.parts[0] : NULL,
                    PIECES(source.parts[source.count - 2]));
        define_name(table, "{source_key}", NULL, PIECES(source.parts[source.count - 1]));
    }
    caskit__buffer_append(&table->terms, "", 1);
    return table->terms.failed ? CK_NO_MEMORY(error) : CASKIT_OK;
}
