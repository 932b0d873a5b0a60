#include <caskit/lock.h>
