/* Results as Markdown, or as a JSON object a line. */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include "measure.h"

extern const char *const network_names[NETWORK_COUNT];
extern const char *const transport_names[TRANSPORT_COUNT];

/* What was measured with, and for how long. */
void report_conditions(const stage_versions *versions, const bench_plan *plan, bool json);
void report_heading(bench_table table, bool json);
void report_row(const bench_result *result, bool json);

#endif
