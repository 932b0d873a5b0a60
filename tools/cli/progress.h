/* One line on standard error that is redrawn while a command works, if that is a terminal. */
#ifndef TOOLS_PROGRESS_H
#define TOOLS_PROGRESS_H

/* May be called at any rate. The line is drawn a few times a second, and never for a quick job. */
void progress_show(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Makes the next progress_show draw at once, for what must be seen even if no call follows. */
void progress_skip_delay(void);
void progress_clear(void);

#endif
