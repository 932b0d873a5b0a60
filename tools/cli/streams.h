/* Standard output and standard error, set up so that a failed write keeps its cause. */
#ifndef TOOLS_STREAMS_H
#define TOOLS_STREAMS_H

#include <stdbool.h>

/* Call this before anything is opened or printed. False if the system has no resources left. */
bool streams_open(void);

bool streams_output_is_terminal(void);

/* Each gives the errno of the first write to standard output that failed, or 0. */
int streams_flush(void);
int streams_close(void);

/* For a command that loses nothing when its reader leaves, as in `| head`: SIGPIPE then ends it
 * without a message, as it ends other filters. */
void streams_end_with_reader(void);

#endif
