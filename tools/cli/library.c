#include "cli/library.h"

#include <dlfcn.h>
#include <string.h>

const char *library_load(void *pointers, const char *file, const char *const *names) {
    void *library = dlopen(file, RTLD_LAZY);
    if (!library) {
        return dlerror();
    }
    for (size_t i = 0; names[i]; i++) {
        void *function = dlsym(library, names[i]);
        if (!function) {
            return dlerror();
        }
        memcpy((char *)pointers + i * sizeof function, &function, sizeof function);
    }
    return NULL;
}
