#include <caskit/idgen.h>
