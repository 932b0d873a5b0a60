#include <caskit/bloom.h>
