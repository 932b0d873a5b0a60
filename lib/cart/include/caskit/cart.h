#include <caskit/core.h>
