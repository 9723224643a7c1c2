#include "molecules/polar/polar.h"

enum { MOST_ITERATIONS = 100 };

/* By the number of earlier steps, from the latest back: the always stable predictor of Kolafa (2004, J.
 * Comput. Chem. 25, 335). */
static const double predictor[FS_REMEMBERED][FS_REMEMBERED] = {
    {1}, {2, -1}, {2.5, -2, 0.5}, {2.8, -2.8, 1.2, -0.2}};

static fs_vector *remembered(const fs_polar_sum *sum, int age, int set) {
  const int64_t turn = (sum->room->latest + FS_REMEMBERED - age) % FS_REMEMBERED;
  return (fs_vector *)sum->room->history.data + (FS_INDUCED_SETS * turn + set) * sum->model.atoms;
}

/* Keeps only the solutions of consecutive steps. One for these very points is the whole start. `steps` is how
 * many make up the start. */
static farsum_status recall(fs_polar_sum *sum, int *steps) {
  fs_polar_room *room = sum->room;
  const int64_t since = sum->move - room->remembered_move;
  if (!sum->move || !room->history.data || room->remembered_version != sum->terms->version || since > 1 ||
      since < 0)
    room->remembered = 0;
  *steps = since ? room->remembered : FS_MIN(room->remembered, 1);
  if (!sum->move) return FARSUM_OK;
  return fs_reserve(fs_arena_of(sum->engine), &room->history,
                    (size_t)FS_REMEMBERED * FS_INDUCED_SETS * sum->model.atoms * sizeof(fs_vector));
}

static farsum_status remember(fs_polar_sum *sum) {
  fs_polar_room *room = sum->room;
  if (!sum->move) return FARSUM_OK;
  if (!room->remembered || sum->move != room->remembered_move)
    room->latest = (room->latest + 1) % FS_REMEMBERED,
    room->remembered = FS_MIN(room->remembered + 1, FS_REMEMBERED);
  room->remembered_move = sum->move, room->remembered_version = sum->terms->version;
  for (int set = 0; set < FS_INDUCED_SETS && sum->model.induced[set]; set++)
    FS_TRY(FS_RUN_STEP(
        sum->engine, fs_copy_dipole,
        (&(fs_iteration){.solution = sum->model.induced[set], .direction = remembered(sum, 0, set)}),
        sum->model.atoms));
  return FARSUM_OK;
}

static farsum_status respond(fs_polar_sum *sum, const fs_iteration *job, fs_tally *products) {
  fs_engine *engine = sum->engine;
  FS_TRY(
      sum->sum_field(sum, &(fs_field_order){.dipole = job->direction, .field = sum->field[FS_SPARE_FIELD]}));
  sum->iterations++;
  FS_TRY(fs_correct_close_pairs(sum, FS_OF_TRIAL, job->direction));
  FS_TRY(FS_RUN_TALLY(engine, fs_find_response, job, sum->model.atoms, products));
  FS_TRY(fs_sum_over(engine->context->ranks, products->sum, FS_TALLY_SUMS));
  if (products->sum[0] >= 0) return FARSUM_OK;
  return fs_fail(
      &engine->context->error, FARSUM_ERROR_CONVERGENCE,
      "polarizabilities: the induced dipoles' energy has no minimum, since some atoms are too close "
      "together for their damping");
}

/* The coefficients of conjugate gradients so far, which make up Lanczos's matrix of the iteration. */
typedef struct {
  int count;
  double kept[MOST_ITERATIONS], step[MOST_ITERATIONS];
} lanczos;

static bool has_ritz_values_above(const lanczos *matrix, double least) {
  double pivot = 1;
  for (int i = 0; i < matrix->count && pivot > 0; i++) {
    const double before = i ? 1 / matrix->step[i - 1] : 0;
    pivot = 1 / matrix->step[i] + matrix->kept[i] * before * (1 - before / pivot) - least;
  }
  return pivot > 0;
}

/* A mode of eigenvalue v errs by 1 / v - 1 times its residual's dipoles. Until the iteration has met a softer
 * one, v is taken as a half. */
static bool has_converged(const lanczos *matrix, double residual, double allowed) {
  return residual == 0 ||
         (residual <= allowed && has_ritz_values_above(matrix, residual / (residual + allowed)));
}

/* The best along the direction, which also cuts a start down that is far too large. */
static double step_for(const fs_tally *products) {
  return products->sum[0] > 0 ? products->sum[1] / products->sum[0] : 0;
}

/* `squares` is that of the mean's dipoles, against which both sets are judged. */
static farsum_status solve(fs_polar_sum *sum, fs_iteration *job, double *squares) {
  const fs_engine *engine = sum->engine;
  const int32_t atoms = sum->model.atoms;
  const bool mutual = sum->model.mutual;
  bool has_start = mutual && (job->guess.component[0] || job->earlier[0]);
  fs_tally state, products;
  FS_TRY(fs_any_over(engine->context->ranks, &has_start, 1));
  FS_TRY(FS_RUN_STEP(engine, fs_start_iteration, job, atoms));
  if (has_start) FS_TRY(respond(sum, job, &products));
  job->step = has_start ? step_for(&products) : 0;
  double before = INFINITY;
  for (lanczos matrix = {0};; matrix.count++) {
    FS_TRY(FS_RUN_TALLY(engine, fs_advance_solution, job, atoms, &state));
    FS_TRY(fs_sum_over(engine->context->ranks, state.sum, FS_TALLY_SUMS));
    *squares = fmax(state.sum[FS_SOLUTION_SQUARES], job->set == FS_MEAN ? 0 : *squares);
    if (!mutual ||
        has_converged(&matrix, sqrt(state.sum[FS_RESIDUAL_SQUARES]), sum->tolerance * sqrt(*squares)))
      break;
    if (matrix.count == MOST_ITERATIONS)
      return fs_fail(
          &engine->context->error, FARSUM_ERROR_CONVERGENCE,
          "polarizabilities: after %d iterations the residual is still %.2g of the induced dipoles",
          matrix.count, sqrt(state.sum[FS_RESIDUAL_SQUARES] / *squares));
    matrix.kept[matrix.count] = job->step = state.sum[FS_RESIDUAL_ENERGY] / before;
    before = state.sum[FS_RESIDUAL_ENERGY];
    FS_TRY(FS_RUN_STEP(engine, fs_turn_direction, job, atoms));
    FS_TRY(respond(sum, job, &products));
    matrix.step[matrix.count] = job->step = step_for(&products);
  }
  sum->energy[FARSUM_TERM_POLARIZATION] +=
      (job->set == FS_MEAN ? -0.5 : 0.5) * sum->prefactor * state.sum[FS_TWICE_THE_GAIN];
  return FS_RUN_STEP(engine, fs_finish_iteration, job, atoms);
}

farsum_status fs_induce_dipoles(fs_polar_sum *sum, fs_view guess) {
  fs_engine *engine = sum->engine;
  fs_polar_model *model = &sum->model;
  if (!model->polarizable) return FARSUM_OK;
  const double factor[FS_DEGREES] = {fs_far_factor(model, 1, 0), fs_far_factor(model, 1, 1),
                                     fs_far_factor(model, 1, 2)};
  const fs_iteration common = {*model,
                               sum->field[FS_SPARE_FIELD],
                               sum->corrections,
                               {sum->vectors[0], sum->vectors[1]},
                               .residual = sum->vectors[2],
                               .direction = sum->vectors[3],
                               .response = sum->vectors[4]};
  double squares = 0;
  int steps = 0;
  FS_TRY(recall(sum, &steps));
  FS_TRY(fs_bring(engine, &guess, &sum->room->guess));
  FS_TRY(fs_sum_moments_field(sum, factor, false, sum->field[FS_SPARE_FIELD]));
  FS_TRY(fs_correct_close_pairs(sum, FS_OF_PERMANENT, NULL));
  FS_TRY(FS_RUN_STEP(engine, fs_take_inducing_fields, &common, model->atoms));
  for (int set = 0; set <= sum->terms->has_gap; set++) {
    fs_iteration job = common;
    job.set = set, job.solution = sum->dipoles[set];
    if (set == FS_MEAN) job.guess = guess;
    for (int age = 0; !guess.component[0] && age < steps; age++)
      job.earlier[age] = remembered(sum, age, set), job.weight[age] = predictor[steps - 1][age];
    FS_TRY(solve(sum, &job, &squares));
    model->induced[set] = job.solution;
  }
  sum->totals.model = *model, sum->totals.physical = sum->vectors[4];
  FS_TRY(FS_RUN_STEP(engine, fs_find_physical_dipole, &sum->totals, model->atoms));
  return remember(sum);
}
