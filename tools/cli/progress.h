/* One line on standard error that is redrawn while a command works, if that is a terminal. */
#ifndef TOOLS_PROGRESS_H
#define TOOLS_PROGRESS_H

/* Call it as often as you like. It draws a few times a second, and not for a job that is quick. */
void progress_show(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* For what must be seen even if no later call follows soon. */
void progress_hurry(void);
void progress_clear(void);

#endif
