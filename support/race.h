/* Runs one function in many processes or threads, which all start at the same moment. */
#ifndef SUPPORT_RACE_H
#define SUPPORT_RACE_H

#include <stdbool.h>
#include <stddef.h>

/* Returns whether all went well. A racer must not use cmocka's assertions. */
typedef bool (*racer_fn)(void *context, size_t index);

/* Each returns the number of racers that failed. */
size_t race_processes(size_t count, racer_fn racer, void *context);
size_t race_threads(size_t count, racer_fn racer, void *context);

/* Zeroed memory that forked children share. It lasts until the program ends. */
void *shared_memory(size_t size);

#endif
