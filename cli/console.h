/* Standard error: messages, and a line of progress when that is a terminal. */
#ifndef CLI_CONSOLE_H
#define CLI_CONSOLE_H

#include <farsum.h>
#include <stdbool.h>

#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

/* Prints "farsum: MESSAGE", with control characters from users' files made harmless. */
PRINTF_LIKE void console_message(const char *format, ...);

/* Says why something failed, and is false. */
#define FAIL(...) (console_message(__VA_ARGS__), false)

#define FAIL_WITHOUT(path, library, package)                                                                 \
  FAIL("%s: this farsum was built without " library "; install that library (" package                       \
       ") and configure again",                                                                              \
       path)

void progress_enable(void);
/* Names the work that starts now. It is shown, with its elapsed time, once the run has taken a moment. */
PRINTF_LIKE void progress_stage(const char *format, ...);
/* Adds to that name how far a sum has come. A farsum_progress. */
int progress_of_sum(void *unused, farsum_report_item phase, double done);
/* Erases the line, until the next stage. */
void progress_clear(void);

double clock_seconds(void);

#endif
