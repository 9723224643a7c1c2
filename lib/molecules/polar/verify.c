/* Measures what the close pairs' lists and the Born radii's nodes leave out. The former are summed again at
 * the owners. For the latter, on the host, the sampled atoms visit every rank's own. */
#include "base/parallel.h"
#include "molecules/polar/polar.h"

enum { VISITORS = 4096 }; /* at a time */

/* Only doubles, as are its sums, so that ranks can share both by adding them up. */
typedef struct {
  double position[3];
  fs_solute_site site;
} visitor;

/* On the host. All after the first is for a solvent. */
typedef struct {
  fs_close_check *check;
  fs_vector *position, *pull;
  double *born_radius, *response;
  const fs_solute *solute;
  int32_t atoms;

  visitor *visitor;
  int32_t *self; /* [visitor]: its atom here, or -1 */
  fs_born_sums *sums;
} checking;

static farsum_status repeat_close_pairs(fs_polar_sum *sum, fs_close_check **at_home) {
  const fs_engine *engine = sum->engine;
  const fs_owner *owner = &sum->owner;
  fs_close_job close = sum->close;
  fs_buffer *room = &sum->room->checks[0];
  const size_t of_sums = owner->own * sizeof *close.sums;
  FS_TRY(fs_reserve(fs_arena_of(engine), room, of_sums + sum->model.atoms * sizeof **at_home));
  close.sums = room->data, *at_home = (fs_close_check *)(close.sums + owner->own);
  FS_TRY(fs_list_pairs(sum, true, &close));
  FS_TRY(FS_RUN_TEAMS(engine, fs_correct_energy, &close, close.hierarchy.atoms));
  fs_polar_check job = {close.lists, {sum->close.sums, close.sums}, sum->prefactor, NULL};
  FS_TRY(fs_room_at_owner(owner, FS_HELD_CHECKS, sizeof *job.check, *at_home, &job.check));
  FS_TRY(FS_RUN_STEP(engine, fs_compare_atom, &job, owner->own));
  return fs_send_home(owner, sizeof *job.check, job.check, *at_home);
}

static size_t lay_out(checking *job, void *base) {
  const size_t atoms = job->atoms;
  fs_layout layout = {base, 0};
  job->check = fs_take(&layout, atoms * sizeof *job->check);
  if (!job->solute) return layout.used;
  job->position = fs_take(&layout, atoms * sizeof *job->position);
  job->pull = fs_take(&layout, atoms * sizeof *job->pull);
  job->born_radius = fs_take(&layout, atoms * sizeof *job->born_radius);
  job->response = fs_take(&layout, atoms * sizeof *job->response);
  job->visitor = fs_take(&layout, VISITORS * sizeof *job->visitor);
  job->self = fs_take(&layout, VISITORS * sizeof *job->self);
  job->sums = fs_take(&layout, VISITORS * sizeof *job->sums);
  return layout.used;
}

static farsum_status copy_to_host(const fs_polar_sum *sum, const fs_close_check *check, checking *job) {
  const fs_engine *engine = sum->engine;
  const size_t atoms = job->atoms;
  FS_TRY(fs_reserve(&engine->context->host, &sum->room->checks[1], lay_out(job, NULL)));
  (void)lay_out(job, sum->room->checks[1].data);
  FS_TRY(fs_copy(engine, job->check, check, atoms * sizeof *check));
  if (!job->solute) return FARSUM_OK;
  FS_TRY(fs_copy(engine, job->position, sum->model.position, atoms * sizeof *job->position));
  FS_TRY(fs_copy(engine, job->pull, sum->totals.born_pull, atoms * sizeof *job->pull));
  FS_TRY(fs_copy(engine, job->born_radius, sum->model.born_radius, atoms * sizeof *job->born_radius));
  return fs_copy(engine, job->response, sum->totals.response, atoms * sizeof *job->response);
}

static visitor visitor_of(const checking *job, int32_t atom) {
  const double *at = job->position[atom].along;
  return (visitor){{at[0], at[1], at[2]},
                   {job->solute[atom].inner, job->solute[atom].screening, job->response[atom], 0}};
}

static void sum_at_visitors(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const checking *job = context;
  for (int64_t i = begin; i < end; i++) {
    const visitor *own = &job->visitor[i];
    fs_born_sums sums = {0};
    for (int32_t atom = 0; atom < job->atoms; atom++) {
      const visitor other = visitor_of(job, atom);
      double apart[3];
      for (int k = 0; k < 3; k++) apart[k] = own->position[k] - other.position[k];
      if (atom != job->self[i]) fs_descreen_pair(&sums, true, &own->site, &other.site, apart);
    }
    job->sums[i] = sums;
  }
}

/* For the visitors that `self` lists. Adds to their forces' errors, and to the squared ones of the radii. */
static farsum_status visit(const fs_engine *engine, checking *job, int64_t visitors, double *of_radii) {
  fs_context *context = engine->context;
  for (int64_t i = 0; i < visitors; i++)
    job->visitor[i] = job->self[i] < 0 ? (visitor){0} : visitor_of(job, job->self[i]);
  FS_TRY(fs_sum_over(context->ranks, (double *)job->visitor,
                     visitors * (int64_t)(sizeof(visitor) / sizeof(double))));
  fs_watched_for(&context->progress, context->threads, visitors, 1, sum_at_visitors, job);
  FS_TRY(fs_unless_cancelled(engine));
  FS_TRY(fs_sum_over(context->ranks, (double *)job->sums,
                     visitors * (int64_t)(sizeof *job->sums / sizeof(double))));
  for (int64_t i = 0; i < visitors; i++) {
    const int32_t atom = job->self[i];
    if (atom < 0) continue;
    const double radius = job->solute[atom].radius;
    *of_radii += fs_square(
        job->born_radius[atom] / fs_born_radius_of(radius, fs_unscreened(radius, job->sums[i].integral)) - 1);
    for (int k = 0; k < 3; k++) job->check[atom].error[k] += job->pull[atom].along[k] - job->sums[i].pull[k];
  }
  return FARSUM_OK;
}

/* The samples count through rank 0's, then rank 1's, and so on. */
static farsum_status check_born_radii(const fs_engine *engine, checking *job, int64_t own, int64_t all,
                                      double *of_radii) {
  int64_t before = 0;
  int32_t next = 0;
  if (engine->context->ranks) FS_TRY(fs_count_before(engine->context->ranks, own, &before));
  for (int64_t first = 0; first < all; first += VISITORS) {
    const int64_t visitors = FS_MIN(all - first, VISITORS);
    for (int64_t i = 0; i < visitors; i++) {
      const bool here = first + i >= before && first + i < before + own;
      while (here && !job->check[next].is_sampled) next++;
      job->self[i] = here ? next++ : -1;
    }
    FS_TRY(visit(engine, job, visitors, of_radii));
  }
  return FARSUM_OK;
}

farsum_status fs_verify_neighbours(fs_polar_sum *sum, double squared_forces) {
  enum { OF_FORCES, OF_RADII, FORCES, SQUARES };
  fs_engine *engine = sum->engine;
  fs_ranks *ranks = engine->context->ranks;
  checking job = {.solute = sum->model.solute ? sum->terms->solute : NULL, .atoms = sum->model.atoms};
  fs_close_check *check = NULL;
  double squares[SQUARES] = {[FORCES] = squared_forces};
  int64_t own = 0;
  fs_begin_phase(engine, FARSUM_REPORT_VERIFY_SECONDS);
  FS_TRY(repeat_close_pairs(sum, &check));
  FS_TRY(copy_to_host(sum, check, &job));
  for (int32_t atom = 0; atom < job.atoms; atom++) own += job.check[atom].is_sampled;
  int64_t samples = own;
  FS_TRY(fs_count_over(ranks, &samples));
  if (job.solute) FS_TRY(check_born_radii(engine, &job, own, samples, &squares[OF_RADII]));
  for (int32_t atom = 0; atom < job.atoms; atom++)
    squares[OF_FORCES] += fs_dot(job.check[atom].error, job.check[atom].error);
  FS_TRY(fs_sum_over(ranks, squares, SQUARES));
  const double of_forces =
      squares[OF_FORCES] > 0 ? squares[OF_FORCES] * (double)engine->whole.particles / squares[FORCES] : 0;
  sum->measured_error = sqrt(fmax(of_forces, squares[OF_RADII]) / (double)samples);
  if (sum->measured_error <= sum->tolerance) return FARSUM_OK;
  return fs_fail(&engine->context->error, FARSUM_ERROR_ACCURACY,
                 "tolerance: the damping and the solvent are off by %.2g; choose a finer one",
                 sum->measured_error);
}
