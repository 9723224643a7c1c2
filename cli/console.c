#include "console.h"

#include <ctype.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static struct {
  pthread_mutex_t lock;
  char stage[64], detail[48];
  double start;
  bool shown;
} progress = {.lock = PTHREAD_MUTEX_INITIALIZER};

double clock_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void format_printable(char *text, size_t size, const char *format, va_list arguments) {
  vsnprintf(text, size, format, arguments);
  for (; *text; text++)
    if (iscntrl((unsigned char)*text)) *text = ' ';
}

void console_message(const char *format, ...) {
  char text[8192];
  va_list arguments;
  va_start(arguments, format);
  format_printable(text, sizeof text, format, arguments);
  va_end(arguments);
  progress_clear();
  fprintf(stderr, "farsum: %s\n", text);
}

/* A thread draws the line, because one call of the library can take minutes. */
static void *draw_progress(void *unused) {
  for (;;) {
    nanosleep(&(struct timespec){.tv_nsec = 500000000}, NULL);
    pthread_mutex_lock(&progress.lock);
    if (progress.stage[0]) {
      fprintf(stderr, "\r%s%s (%.0f s)\033[K", progress.stage, progress.detail,
              clock_seconds() - progress.start);
      progress.shown = true;
    }
    pthread_mutex_unlock(&progress.lock);
  }
  return unused;
}

void progress_enable(void) {
  pthread_t thread;
  if (isatty(STDERR_FILENO) && pthread_create(&thread, NULL, draw_progress, NULL) == 0)
    pthread_detach(thread);
}

void progress_stage(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  pthread_mutex_lock(&progress.lock);
  format_printable(progress.stage, sizeof progress.stage, format, arguments);
  progress.detail[0] = '\0';
  progress.start = clock_seconds();
  pthread_mutex_unlock(&progress.lock);
  va_end(arguments);
}

int progress_of_sum(void *unused, farsum_report_item phase, double done) {
  (void)unused;
  const char *name = farsum_report_name(phase);
  pthread_mutex_lock(&progress.lock);
  snprintf(progress.detail, sizeof progress.detail, ": %.*s %.0f%%", (int)strcspn(name, "_"), name,
           100 * done);
  pthread_mutex_unlock(&progress.lock);
  return 0;
}

void progress_clear(void) {
  pthread_mutex_lock(&progress.lock);
  if (progress.shown) fputs("\r\033[K", stderr);
  progress.shown = false;
  progress.stage[0] = '\0';
  pthread_mutex_unlock(&progress.lock);
}
