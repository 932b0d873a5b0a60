/* The commands that change a cart's lines. */
#ifndef TOOLS_CART_LINES_H
#define TOOLS_CART_LINES_H

#include "cli/cli.h"

void cart_add(cli_context *cli);
void cart_set(cli_context *cli);
void cart_update(cli_context *cli);
void cart_remove(cli_context *cli);
void cart_reprice(cli_context *cli);
void cart_create(cli_context *cli);

#endif
