#include "boundaries.h"
#include "commands.h"
#include "console.h"
#include "exclusions.h"
#include "io/formats.h"
#include "io/output.h"
#include "requests.h"
#include "softening.h"
#include "study.h"
#include "workload.h"
#include <stdlib.h>

enum { EXIT_USAGE = 2 };

static bool spares_inputs(const options *given, const char *output) {
  return output_spares(output, given->input) && output_spares(output, given->targets) &&
         output_spares(output, given->exclusions);
}

static bool check_outputs(const options *given) {
  if (!spares_inputs(given, given->output) || !spares_inputs(given, given->plot)) return false;
  if (given->command != EVAL) return study_check_outputs(given);
  return !given->output || check_results_path(given->output);
}

static bool read_or_generate(const options *given, rows *sources) {
  if (!given->input) {
    progress_stage("generating particles");
    return generate_workload((workload)given->workload, given->count, (uint32_t)given->seed, sources) &&
           rows_add_frame(sources, &(frame){.count = sources->count});
  }
  read_request request = request_sources(given);
  return read_particles(&request, sources);
}

static bool choose_frames(const options *given, rows *sources) {
  long long frames = sources->frames.count;
  if (given->frame >= frames)
    return FAIL("%s has %lld frame%s, and --frame counts from 0", given->input, frames,
                frames == 1 ? "" : "s");
  if (frames == 1) return true;
  if (given->frame != NOT_GIVEN) {
    rows_keep_frame(sources, given->frame);
  } else if (given->command != EVAL) {
    console_message("measuring the first of the %lld frames of %s; --frame chooses another", frames,
                    given->input);
    rows_keep_frame(sources, 0);
  }
  return true;
}

/* Only a snapshot calls its results Potential and Acceleration, which must then be in the input's units. */
static void complete_law(options *given, const snapshot *labels) {
  if (!given->has_prefactor && labels->gravity != 0 && writes_snapshot(given))
    given->prefactor = labels->gravity;
  if (!given->has_kernel && labels->softening == PLUMMER_LENGTHS) given->softening_kernel = FARSUM_PLUMMER;
  if (!given->has_kernel && labels->softening == GAUSSIAN_LENGTHS) given->softening_kernel = FARSUM_GAUSSIAN;
}

static bool load_sources(options *given, rows *sources) {
  const char *name = given->input ? given->input : "a generated workload";
  if (!read_or_generate(given, sources) || !choose_frames(given, sources)) return false;
  if (!given->softening.count && given->has_kernel && !sources->length)
    return FAIL("--softening-kernel needs --softening, as %s has no lengths of its own", name);
  complete_law(given, &sources->labels);
  return choose_softening(given, name, sources) && choose_boundaries(given, name, sources);
}

static bool run_command(options *given) {
  static bool (*const commands[])(const options *, solver *,
                                  rows *) = {[EVAL] = run_eval, [SWEEP] = run_sweep, [BENCH] = run_bench};
  solver fast;
  rows sources = {0};
  if (!given->quiet) progress_enable();
  bool ok = solver_open(&fast, given) && check_outputs(given) && load_sources(given, &sources) &&
            solver_set_law(&fast, given) &&
            (!given->exclusions || load_exclusions(given->exclusions, &sources, &fast)) &&
            commands[given->command](given, &fast, &sources);
  progress_clear();
  solver_close(&fast);
  rows_free(&sources);
  return ok;
}

int main(int argc, char **argv) {
  options given;
  argv[0] = "farsum"; /* for getopt's messages */
  if (!parse_options(argc, argv, &given)) {
    fputs("Try 'farsum --help'.\n", stderr);
    return EXIT_USAGE;
  }
  if (given.help)
    print_help();
  else if (given.version)
    printf("farsum %s\n", farsum_version());
  else if (!run_command(&given))
    return EXIT_FAILURE;
  return fflush(stdout) == 0 || FAIL("cannot write standard output") ? EXIT_SUCCESS : EXIT_FAILURE;
}
