#include <caskit/shardcounter.h>
