/* What the operations on counters share. */
#ifndef NATIVE_SHARDCOUNTER_H
#define NATIVE_SHARDCOUNTER_H

#include "declare.h"

extern const converter as_counters, as_total, as_answer;

#endif
