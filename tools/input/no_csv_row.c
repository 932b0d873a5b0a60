/* For a build without libcsv: no row is ever made. */
#include "input/csv_row.h"

const char *csv_row_unavailable(void) {
    return "this caskit was built without libcsv, so it cannot read CSV; build it with "
           "-Dlibcsv=enabled";
}

csv_row *csv_row_new(char separator, bool reads_quotes) {
    (void)separator, (void)reads_quotes;
    return NULL;
}

void csv_row_free(csv_row *self) {
    (void)self;
}

void csv_row_drop_padding(csv_row *self, bool drops) {
    (void)self, (void)drops;
}

csv_row_state csv_row_add_line(csv_row *self, caskit_bytes line) {
    (void)self, (void)line;
    return CSV_ROW_NO_MEMORY;
}

size_t csv_row_count(const csv_row *self) {
    (void)self;
    return 0;
}

caskit_bytes csv_row_field(const csv_row *self, size_t index) {
    (void)self, (void)index;
    return (caskit_bytes){"", 0};
}
