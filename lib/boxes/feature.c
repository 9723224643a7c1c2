/* The boxes' part in the driver's rounds. They give a sum up by asking for refinement, and a tree takes it.
 */
#include "boxes/boxes.h"
#include "boxes/steps.h"
#include "control/budget.h"
#include "sum/columns.h"

enum { MOST_ROUNDS = 3 };

/* A crystal's boxes all err alike, so its error is a single draw, and may have this many times the variance.
 * bench/boxes.py tries it on crystals at random places. */
#define CRYSTAL_CAUTION 64.0

/* In a liquid, the waves' mean squared power over its squared mean. */
#define LIQUID_SCATTER 1.2

/* One target's error may have this many times its expected variance. */
#define FEW_ROWS_CAUTION 16.0

/* In an intermediate sum a scale is at least this share of a typical source's term a side away. A molecule
 * that has left a liquid adds nothing to an L2 norm, and would otherwise rule the estimate. */
#define LEAST_OF_TYPICAL 0.1

/* In half units of the last place of the near terms' summed magnitudes. */
#define ROUNDING_OF_LANES 0.35

static void describe(const fs_engine *engine, fs_setting *setting) {
  setting->lattice = engine->boxes->points.lattice, setting->needs_no_tree = true;
}

static farsum_status hold(fs_engine *engine, const fs_request *request) {
  fs_boxes *boxes = engine->boxes;
  const fs_boxed_points *points = &boxes->points;
  const fs_arrays *arrays = &engine->work->arrays;
  FS_TRY(fs_reserve_results(engine, false, 1));
  fs_held_points held = {.bins = points->bins,
                         .copy = points->copy,
                         .own = points->count,
                         .places = points->count,
                         .sources = (int32_t)engine->particles,
                         .first_target = points->first_target,
                         .charges = boxes->charges,
                         .dipole = {arrays->dipole[0], arrays->dipole[1], arrays->dipole[2]},
                         .higher = engine->higher ? engine->higher->given : NULL,
                         .partners = engine->kin.partners,
                         .copies = arrays->rows.copies,
                         .wanted = boxes->wanted,
                         .results = arrays->results,
                         .hessians = arrays->hessians,
                         .waves = fs_all_waves(&points->bins.grid.numbering),
                         .field_rows = points->bins.grid.numbering.boxes};
  if (boxes->team) FS_TRY(boxes->team->hold(engine, request, &held));
  boxes->held = held;
  return FARSUM_OK;
}

/* The halo's charges count in their owners' totals. */
static farsum_status load_on_ranks(const fs_engine *engine, fs_box_loading job, fs_tally *totals) {
  fs_tally *mailed = &engine->work->mail[FS_MAIL_TALLY].tally, all;
  FS_TRY(FS_RUN_TALLY(engine, fs_load_place, &job, job.end, &all));
  job.first_place = job.end, job.end = engine->boxes->held.places;
  FS_TRY(FS_POST_TALLY(engine, fs_load_place, &job, job.end - job.first_place, mailed));
  FS_TRY(fs_tally_over(engine->context->ranks, &all));
  return fs_copy(engine, totals, &all, sizeof all);
}

farsum_status fs_load_boxes(fs_engine *engine, const fs_request *request, fs_box_loading job,
                            fs_tally *totals, fs_particles *all, fs_judging *judging) {
  const fs_boxes *boxes = engine->boxes;
  const fs_held_points *held = &boxes->held;
  *all = (fs_particles){.lattice = boxes->points.lattice,
                        .surely_nearest = fs_surely_nearest(&boxes->points.lattice),
                        .per_length = held->bins.grid.per_length,
                        .copy = held->copy,
                        .charge = held->charges.sorted,
                        .sources = held->sources,
                        .law = fs_law_of(&engine->work->arrays.softening),
                        .partners = held->partners,
                        .own = held->own,
                        .name = held->name};
  const double furthest = fs_lattice_radius(&all->lattice) * all->per_length,
               floor = FS_ROUNDING_FLOOR / request->tolerance;
  judging->totals = totals, judging->results = held->results;
  judging->mailed_totals = engine->guesses_charges ? &engine->work->mail[FS_MAIL_CHARGES].tally : NULL;
  judging->first_target = held->first_target, judging->copies = held->copies;
  judging->hessians = held->hessians;
  judging->typical =
      request->intermediate ? fs_square(LEAST_OF_TYPICAL) / (double)engine->whole.particles : 0;
  for (int k = 0; k < FS_DERIVATIVES; k++) judging->floor[k] = floor / fs_power(furthest, k + 1);
  for (int k = 0; k < 3; k++) job.dipole[k] = all->dipole[k] = held->dipole[k];
  job.grid = held->bins.grid, job.copy = all->copy, job.index = held->bins.index, job.charges = held->charges;
  job.single = boxes->choice.single, job.single_near = boxes->choice.single_near,
  job.order = boxes->choice.order;
  job.sources = held->sources, job.end = held->own;
  return boxes->team ? load_on_ranks(engine, job, totals)
                     : FS_POST_TALLY(engine, fs_load_place, &job, job.end, totals);
}

static void give_up(fs_outcome *outcome) { outcome->refinement = 2; }

/* Follows the choice of an exponent. False if the boxes have no shape for a near field. */
static bool choose_near_boxes(fs_boxes *boxes) {
  const fs_box_shape shape = fs_tabulated_shape(&boxes->points.bins.grid.shape, boxes->choice.exponent);
  const fs_near_boxes earlier = boxes->near;
  const bool found = fs_find_near_boxes(&shape, boxes->choice.near_square, &boxes->near);
  boxes->has_near_field &= fs_are_same_boxes(&earlier, &boxes->near);
  return found;
}

static bool repeats(const fs_boxes *boxes, const fs_request *request) {
  return request->frozen && boxes->kept.exponent > 0 && request->form.dipoles <= boxes->kept_form.dipoles &&
         request->form.hessian <= boxes->kept_form.hessian;
}

static farsum_status sum_nothing(const fs_engine *engine) {
  FS_TRY(fs_reserve_results(engine, false, 1));
  return fs_post_guessed_range(engine, &engine->boxes->charges.given);
}

/* What a refit has learnt holds for sums of the same kind. */
static bool resumes(const fs_engine *engine, const fs_request *request) {
  const fs_box_lesson *lesson = &engine->boxes->lesson;
  return lesson->choice.order && !engine->boxes->points.ewald && !request->frozen && !engine->subset &&
         lesson->kind == fs_kind_of_sum(request);
}

static farsum_status sum(fs_engine *engine, fs_round *round) {
  fs_boxes *boxes = engine->boxes;
  fs_box_choice *choice = &boxes->choice;
  const fs_box_grid *grid = &boxes->points.bins.grid;
  const fs_request *request = round->request;
  const bool ewald = boxes->points.ewald, fresh = !round->outcome->passes && !repeats(boxes, request),
             first = fresh && !resumes(engine, request);
  boxes->has_near_field &= round->outcome->passes > 0;
  if (fresh && !first) *choice = boxes->lesson.choice;
  if (repeats(boxes, request)) *choice = boxes->kept;
  if (first)
    *choice = (fs_box_choice){.near_square = fs_near_square(engine, request->tolerance, request->form),
                              .exponent =
                                  ewald ? fs_ewald_exponent(request) : fs_table_exponent(request->tolerance)};
  round->outcome->direct = ewald, round->outcome->accuracy.arithmetic = FS_DOUBLE;
  if (!engine->whole.rows) return sum_nothing(engine);
  if (ewald) FS_TRY(hold(engine, request));
  if (ewald) return fs_sum_by_ewald(engine, request);
  if (!choose_near_boxes(boxes)) {
    give_up(round->outcome);
    return sum_nothing(engine);
  }
  if (first)
    fs_choose_expansions(engine, request,
                         (fs_box_facts){fmin(boxes->points.filled, (double)engine->whole.rows),
                                        fs_box_radius(&grid->shape), boxes->near.clearance,
                                        sqrt(fs_squared_gain(&boxes->points.lattice, grid))},
                         choice);
  round->outcome->accuracy = (fs_accuracy){choice->order, choice->single ? FS_SINGLE : FS_DOUBLE, false};
  FS_TRY(hold(engine, request));
  return fs_sum_over_boxes(engine, request);
}

static double worse(double a, double b) { return isnan(a) || isnan(b) ? INFINITY : fmax(a, b); }

/* The share of the multipoles' power that is in a few waves: near 1 in a crystal, and 0 in a liquid. */
static double crystallinity(const fs_tally *verdict, const fs_boxed_points *points) {
  const double power = verdict->sum[FS_WAVE_POWERS], boxes = points->bins.grid.numbering.boxes;
  return power > 0
             ? sqrt(fmax(boxes * verdict->sum[FS_SQUARED_POWERS] / (power * power) - LIQUID_SCATTER, 0) /
                    points->filled)
             : 0;
}

/* The mean over a few targets scatters. The estimates are calibrated for those of the smallest lattice. */
static double caution_among(double rows) {
  return 1 + FEW_ROWS_CAUTION * fmax(1 / sqrt(rows) - 1 / sqrt(FS_MOST_FOR_EWALD), 0);
}

/* Rounding that all potentials share: that of the locals, which the transform spreads over the boxes, and
 * that of a near field's lanes, each of which may meet one sign only. */
static double shared_variance(const fs_engine *engine, const fs_tally *verdict, double crystalline) {
  const fs_boxes *boxes = engine->boxes;
  const double near_terms =
      FS_TWO_PI * boxes->near.square * verdict->least[FS_ALL_MAGNITUDES] / boxes->points.filled;
  return fs_square(fs_rounding_unit(boxes->choice.single)) * 4 * verdict->sum[FS_FAR_SQUARES] /
             (double)engine->whole.rows +
         (1 + CRYSTAL_CAUTION * crystalline) *
             fs_square(fs_rounding_unit(boxes->choice.single_near) * ROUNDING_OF_LANES * near_terms);
}

static fs_box_excess excess_of(const fs_engine *engine, const fs_tally *verdict, double limit,
                               double *variance) {
  const double *total = verdict->sum, rows = (double)engine->whole.rows,
               per_row = (engine->boxes->points.ewald ? 1 : caution_among(rows)) / rows,
               watched = fs_square(FS_WATCHED_LIMIT);
  const double crystalline = crystallinity(verdict, &engine->boxes->points);
  const double summed = worse(total[FS_TRUNCATION + FS_POTENTIAL], total[FS_TRUNCATION + FS_GRADIENT]);
  const double caution = CRYSTAL_CAUTION * crystalline +
                         fs_alignment(engine->boxes->choice.order, verdict->least[FS_LEADING_SOURCES]),
               truncation = per_row * summed * caution;
  const double rounding =
      (total[FS_ROUNDING] + total[FS_SENSITIVITY] * shared_variance(engine, verdict, crystalline)) * per_row;
  *variance = truncation + rounding;
  return (fs_box_excess){worse(truncation, verdict->most[FS_WORST_TRUNCATION] / watched) / limit,
                         worse(rounding, verdict->most[FS_WORST_ROUNDING] / watched) / limit,
                         -verdict->least[FS_WORST_OF_TABLE] * caution * per_row * rows / limit};
}

static farsum_status accept(fs_engine *engine, const fs_request *request, fs_outcome *outcome) {
  fs_boxes *boxes = engine->boxes;
  const fs_mail *mail = &engine->work->mail[FS_MAIL_VERDICT];
  for (int k = 0; k < FS_OUTPUTS; k++) outcome->sizes.largest[k] = mail->tally.most[k];
  outcome->sizes.largest[FS_HESSIAN] = request->form.hessian ? -mail->tally.least[FS_LARGEST_HESSIAN] : 0;
  if (boxes->kept.exponent == 0) boxes->kept_form = request->form;
  boxes->kept_form.dipoles |= request->form.dipoles && !request->all_zero,
      boxes->kept_form.hessian |= request->form.hessian && !request->all_zero;
  if (!request->all_zero) /* in double, so that a frozen sum is linear to far below the tolerance */
    boxes->kept =
        (fs_box_choice){false, false, FS_MAX(boxes->kept.order, boxes->choice.order),
                        boxes->choice.near_square, fmax(boxes->kept.exponent, boxes->choice.exponent)};
  boxes->twice_energy = mail->tally.sum[FS_TWICE_THE_ENERGY];
  for (int i = 0; request->virial && i < 6; i++)
    boxes->by_strain.entry[i] = mail[1].tally.sum[i] * boxes->points.bins.grid.per_length;
  return boxes->team ? boxes->team->bring_results_home(engine) : FARSUM_OK;
}

/* An Ewald sum that can do no better is as good as any in double. */
static farsum_status judge(fs_engine *engine, fs_round *round) {
  fs_boxes *boxes = engine->boxes;
  const fs_request *request = round->request;
  fs_mail *mail = &engine->work->mail[FS_MAIL_VERDICT];
  const fs_tally *verdict = &mail->tally;
  fs_outcome *outcome = round->outcome;
  if (outcome->refinement > 1 || !engine->whole.rows) return FARSUM_OK;
  for (int i = 0; i <= request->virial; i++) FS_TRY(fs_tally_over(engine->context->ranks, &mail[i].tally));
  double variance = 0;
  const double limit = fs_square(request->tolerance * request->optimism) * fs_left_for_model((fs_budget){0});
  const fs_box_excess excess = excess_of(engine, verdict, limit, &variance);
  const bool ewald = boxes->points.ewald,
             met = excess.truncation + excess.rounding <= 1 || repeats(boxes, request),
             finite = isfinite(verdict->most[FS_POTENTIAL] + verdict->most[FS_GRADIENT] +
                               fmin(verdict->least[FS_LARGEST_HESSIAN], 0));
  outcome->estimated_error = repeats(boxes, request) ? NAN : sqrt(variance);
  const bool single_near = boxes->choice.single_near;
  round->again = finite && !met && (ewald || outcome->passes < MOST_ROUNDS) &&
                 fs_improve_box_choice(excess, ewald, &boxes->choice);
  boxes->has_near_field = round->again && boxes->choice.single_near == single_near;
  if (round->again) return FARSUM_OK;
  if (finite && met && !request->frozen && !request->all_zero && !engine->subset)
    fs_learn_box_choice(request,
                        (fs_box_experience){boxes->choice, excess, boxes->points.swelling,
                                            boxes->points.refits > 0, outcome->passes > 1},
                        &boxes->learnt);
  if (finite && (met || ewald)) return accept(engine, request, outcome);
  give_up(outcome);
  return FARSUM_OK;
}

static farsum_status take_blame(fs_engine *engine, fs_round *round) {
  (void)engine;
  if (round->request->frozen) return FARSUM_OK;
  give_up(round->outcome);
  round->outcome->recomputed++, round->miss = 0;
  return FARSUM_OK;
}

const fs_feature fs_box_feature = {
    .describe = describe, .hook = {[FS_WITHOUT_TREE] = sum, [FS_JUDGE] = judge, [FS_MISSED] = take_blame}};
