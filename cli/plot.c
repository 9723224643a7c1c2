#include "plot.h"

#include "console.h"
#include "io/formats.h"
#include <ctype.h>
#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

static const char *terminal_for(const char *path) {
  static const char *const terminals[][2] = {{"svg", "svg size 1100,460 background 'white'"},
                                             {"png", "pngcairo size 1100,460"},
                                             {"pdf", "pdfcairo size 11,4.6"}};
  for (int i = 0; i < LENGTH(terminals); i++)
    if (strcasecmp(path_extension(path), terminals[i][0]) == 0) return terminals[i][1];
  console_message("%s: unknown picture format; end the name in .svg, .png or .pdf", path);
  return NULL;
}

bool plot_check(const char *path) { return terminal_for(path) && output_check(path); }

/* With every byte in octal, no quote, backquote or newline reaches gnuplot's parser. */
static void write_string(FILE *script, const char *text) {
  fputc('"', script);
  for (const unsigned char *at = (const unsigned char *)text; *at; at++)
    fprintf(script, "\\%03o", iscntrl(*at) ? ' ' : *at);
  fputc('"', script);
}

static bool write_script(FILE *script, const char *terminal, const plot *picture) {
  fprintf(script, "set encoding utf8\nset terminal %s noenhanced\n$data << END\n", terminal);
  picture->write_csv(script, picture->data);
  fputs("END\nset datafile separator comma\nset grid\nset style data linespoints\nset key left reverse Left\n"
        "set logscale y\nset format y '%g'\nset multiplot layout 1,2 title ",
        script);
  write_string(script, picture->title);
  fprintf(script, " noenhanced\n%sunset multiplot\n", picture->drawing);
  return fflush(script) == 0 && !ferror(script) && lseek(fileno(script), 0, SEEK_SET) == 0;
}

/* An output_writer whose content is the script's file descriptor. */
static bool run_gnuplot(FILE *file, const void *script) {
  posix_spawn_file_actions_t actions;
  pid_t child;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, *(const int *)script, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(file), STDOUT_FILENO);
  int error = posix_spawnp(&child, "gnuplot", &actions, NULL, (char *[]){"gnuplot", "-d", NULL}, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error)
    return FAIL("--plot needs gnuplot (Debian's gnuplot-nox), which did not start: %s", strerror(error));
  int status;
  return (waitpid(child, &status, 0) == child && status == 0) || FAIL("gnuplot failed, so there is no plot");
}

bool plot_write(const char *path, const plot *picture) {
  const char *terminal = terminal_for(path);
  if (!terminal) return false;
  FILE *script = tmpfile();
  bool ok = (script && write_script(script, terminal, picture)) ||
            FAIL("cannot write a script for gnuplot: %s", strerror(errno));
  fflush(stdout); /* the table comes before gnuplot's complaints */
  ok = ok && output_write(path, run_gnuplot, &(int){fileno(script)});
  if (script) fclose(script);
  return ok;
}
