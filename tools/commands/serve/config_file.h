/* The meaning of the configuration file. See docs/serve.md. */
#ifndef TOOLS_SERVE_CONFIG_FILE_H
#define TOOLS_SERVE_CONFIG_FILE_H

#include "config.h"

/* Adds the file's settings and limits. False after a warning that names the line. */
bool config_read_file(serve_config *config, const char *path);

#endif
