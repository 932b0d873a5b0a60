/* Results as a Markdown table, or as a JSON object a line. */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include "measure.h"

void report_heading(bool json);
void report_row(const bench_row *row, const bench_result *result, bool json);

#endif
