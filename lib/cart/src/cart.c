#include <caskit/cart.h>
