/* Puts off SIGINT, SIGTERM and SIGHUP while records are in the filter and not yet printed. */
#ifndef TOOLS_INTERRUPTS_H
#define TOOLS_INTERRUPTS_H

/* A second SIGINT still ends the command at once, in case nobody reads its output. */
void interrupts_defer(void);

/* Ends the command if a signal came while signals were deferred. */
void interrupts_allow(void);

#endif
