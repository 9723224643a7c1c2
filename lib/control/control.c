#include "control/control.h"

#include <string.h>

#include "control/choices.h"
#include "control/steps.h"
#include "sum/feature.h"

/* The whole range of squared tolerances, and its cube root: three rounds are tried before giving up. */
#define MOST_STRICTNESS 1e24
#define MOST_TIGHTENING 1e8

/* Among n sources at random in a unit cube, the nearest has a mean 1 / r^2 of Gamma(1/3) (4 pi n / 3)^(2/3).
 */
static double error_of_close_pairs(const fs_whole *whole, const fs_request *request) {
  if (!fs_near_field_starts_in_float(request)) return 0;
  const double in_a_leaf = (double)whole->sources / (double)FS_MAX(whole->shape.leaves, 1);
  const double variance = 6.96 * fs_single_p2p_variance(cbrtf((float)in_a_leaf), 0);
  return fmin(variance, fs_square(fs_pair_tolerance(request, whole->rows))) /
         fs_square(fs_nominal_tolerance(request) / fs_steepness(request->form));
}

/* Where only a region's targets are wanted, an estimate: the groups in it, those that straddle its faces, and
 * their ancestors. */
static double groups_with_targets(const fs_engine *engine, const fs_setting *setting) {
  const double groups = engine->shape->level_start[engine->shape->levels] - setting->stubs / 8.0;
  if (engine->subset || engine->rows == engine->targets) return groups;
  if (setting->incomplete) return setting->groups_with_targets;
  const double share = (double)engine->rows / (double)engine->targets;
  return fmin(groups, fs_power(cbrt(share * groups) + 1.5, 3) + 4 * engine->shape->levels);
}

void fs_control_init(fs_control *control, const fs_engine *engine, const fs_request *request) {
  const fs_setting setting = fs_setting_of(engine);
  const double share = (double)engine->rows / groups_with_targets(engine, &setting);
  *control = (fs_control){.model[0] = {.shape = engine->shape,
                                       .kin = engine->kin,
                                       .batch = engine->work->batch,
                                       .treecode = engine->treecode,
                                       .ignores_potential = request->ignores_potential,
                                       .ignores_gradient = request->form.potential_alone,
                                       .floor = FS_ROUNDING_FLOOR / request->tolerance,
                                       .ceiling = {INFINITY, INFINITY},
                                       .group_share = engine->subset ? share : FS_MAX(share, 1),
                                       .guide = setting.guide,
                                       .stubs = setting.summaries_of_stubs,
                                       .cell_width = setting.cell_width,
                                       .density = setting.density,
                                       .heavy = setting.heavy,
                                       .cube = fs_cube_spectrum()},
                          .request = request,
                          .may_mend = !setting.incomplete,
                          .models = request->form.hessian ? 2 : 1,
                          .single_near = fs_near_field_starts_in_float(request),
                          .tolerance = fs_nominal_tolerance(request),
                          .budget = {error_of_close_pairs(&engine->whole, request),
                                     setting.erring[FS_ALLOWED_ERROR] * fs_square(FS_PART_SHARE),
                                     setting.erring[FS_ESTIMATED_ERROR] * fs_square(FS_PART_SHARE)},
                          .unit = fs_square(request->tolerance * request->optimism),
                          .strictness = 1};
  if (setting.repeats_sources && engine->treecode) control->unit /= FS_CAUTION; /* the copies err alike */
  if (!request->form.hessian) return;
  control->model[1] = control->model[0];
  control->model[0].graded = control->model[1].hessian = control->model[1].ignores_potential = true;
}

static size_t lay_out(fs_control *control, void *memory) {
  const fs_tree_shape *shape = control->model->shape;
  const size_t groups = (size_t)shape->level_start[shape->levels], cells = 8 * groups;
  fs_layout layout = {memory, 0};
  uint8_t *grade = fs_take(&layout, groups);
  fs_field *slot = fs_take(&layout, FS_LISTED_SLOTS * sizeof *slot);
  for (fs_model *model = control->model; model < control->model + control->models; model++) {
    model->summary = fs_take(&layout, cells * sizeof *model->summary);
    model->leaders = fs_take(&layout, cells * sizeof *model->leaders);
    model->strength = fs_take(&layout, cells * sizeof *model->strength);
    model->interactions = fs_take(&layout, cells * sizeof *model->interactions);
    model->weight = fs_take(&layout, cells * sizeof *model->weight);
    model->error = fs_take(&layout, cells * sizeof *model->error);
    model->surroundings = fs_take(&layout, groups * sizeof *model->surroundings);
    model->level_strength = fs_take(&layout, FS_MAX_LEVELS * sizeof *model->level_strength);
    model->outliers = fs_take(&layout, sizeof *model->outliers);
    model->outlier = fs_take(&layout, FS_MOST_OUTLIERS * sizeof *model->outlier);
    model->grade = grade;
    model->slot = slot;
  }
  return layout.used;
}

static farsum_status bind_arrays(fs_control *control, fs_engine *engine) {
  FS_TRY(fs_reserve(fs_arena_of(engine), &engine->work->model, lay_out(control, NULL)));
  (void)lay_out(control, engine->work->model.data);
  control->model[0].arrays = engine->work->arrays;
  control->model[0].arrays.set_aside = fs_sources_set_aside(engine);
  control->model[1].arrays = control->model[0].arrays;
  return FARSUM_OK;
}

static void set_ladder(fs_model *model, const fs_ladder *ladder) {
  model->ladder = *ladder;
  for (int grade = 0; model->hessian && grade < FS_GRADES; grade++)
    for (int ring = 0; ring < FS_RINGS; ring++)
      for (int band = 0; band < FS_BANDS; band++)
        model->ladder.error[grade][ring].of[band][FS_GRADIENT] =
            ladder->error[grade][ring].of[band][FS_HESSIAN];
}

/* Totals in multiples of the limits. */
typedef struct {
  double total, truncation, rounding, watched, largest_part;
  fs_left_out outliers[2];    /* by each model */
  unsigned too_many_outliers; /* a mask of the models */
  bool lopsided;
} excess;

static double worse(double a, double b) { return isnan(a) || isnan(b) ? INFINITY : fmax(a, b); }

/* On the model's mean squared relative error. */
static double limit_of(const fs_control *control) {
  return control->unit * fs_left_for_model(control->budget);
}

static fs_error_totals *mail_for(const fs_engine *engine, fs_judgement judgement, int model) {
  _Static_assert(sizeof(fs_error_totals) <= sizeof(fs_mail), "the totals fit in the mail");
  return (fs_error_totals *)&engine->work
      ->mail[(judgement >= FS_ESTIMATE ? FS_MAIL_ESTIMATE : FS_MAIL_CHOICE) + model];
}

/* The Hessian's model goes first, since the other may only refine its grades. The models in the mask
 * `without_outliers` leave no target out. */
static farsum_status post(fs_control *control, fs_engine *engine, fs_judgement judgement,
                          unsigned without_outliers) {
  FS_TRY(bind_arrays(control, engine));
  for (int i = control->models - 1; i >= 0; i--) {
    fs_model *model = &control->model[i];
    const double limit = without_outliers >> i & 1 ? INFINITY : limit_of(control);
    model->judgement = judgement, model->least_potential = fs_setting_of(engine).least_potential;
    /* Steep terms' scales are harder to guess, and finer grades cost far less than another round. */
    const bool steep = model->hessian || (control->request->form.dipoles && !model->ignores_gradient);
    model->allowed = FS_AIM * limit_of(control) / control->strictness / (steep ? FS_HARDER_BY_DERIVATIVE : 1);
    model->outlying = fs_square(FS_WATCHED_LIMIT) * limit;
    model->dominating = FS_LARGEST_SHARE * (double)engine->whole.rows * limit;
    FS_TRY(engine->backend->judge(engine->work, model, mail_for(engine, judgement, i)));
  }
  return FARSUM_OK;
}

/* Makes this rank's totals those of all. */
static farsum_status join_totals(fs_engine *engine, fs_error_totals *totals, fs_left_out *outliers) {
  fs_tally all = fs_no_tally();
  double *const sums[] = {&totals->sum.truncation[0], &totals->sum.truncation[1], &totals->sum.rounding[0],
                          &totals->sum.rounding[1]};
  for (int i = 0; i < 4; i++) all.sum[i] = *sums[i];
  all.sum[4] = (double)totals->outliers, all.most[0] = totals->watched, all.most[1] = totals->largest_part;
  all.sum[5] = totals->lopsided;
  FS_TRY(fs_tally_over(engine->context->ranks, &all));
  for (int i = 0; i < 4; i++) *sums[i] = all.sum[i];
  totals->watched = all.most[0], totals->largest_part = all.most[1], totals->lopsided = all.sum[5] > 0;
  *outliers = (fs_left_out){totals->outliers, (int64_t)all.sum[4]};
  return FARSUM_OK;
}

static farsum_status read_totals(const fs_control *control, fs_engine *engine, fs_judgement judgement,
                                 excess *found) {
  const double limit = limit_of(control), unit = 1 / (limit * (double)engine->whole.rows);
  /* Images cost a direct sum more than they do a round. */
  const double cost = sqrt((double)engine->whole.sources / (double)engine->whole.particles);
  const double affordable =
      control->may_mend ? fmin(FS_OUTLIERS_A_DEGREE * (control->model->order + 1) / cost, FS_MOST_OUTLIERS)
                        : 0;
  *found = (excess){.largest_part = judgement == FS_ESTIMATE ? control->largest_part : 0};
  for (int i = control->models - 1; i >= 0; i--) {
    fs_error_totals totals = *mail_for(engine, judgement, i);
    FS_TRY(join_totals(engine, &totals, &found->outliers[i]));
    for (int output = 0; output < FS_OUTPUTS; output++) {
      const double truncation = unit * totals.sum.truncation[output],
                   rounding = unit * totals.sum.rounding[output];
      found->total = worse(found->total, truncation + rounding);
      found->truncation = worse(found->truncation, truncation);
      found->rounding = worse(found->rounding, rounding);
    }
    found->too_many_outliers |= (unsigned)((double)found->outliers[i].anywhere > affordable) << i;
    found->lopsided |= totals.lopsided;
    found->watched = worse(found->watched, totals.watched / (fs_square(FS_WATCHED_LIMIT) * limit));
    found->largest_part = worse(found->largest_part, unit * totals.largest_part);
  }
  found->total += FS_CAUTION * found->largest_part; /* which is a single draw */
  return FARSUM_OK;
}

static farsum_status judge_again(fs_control *control, fs_engine *engine, fs_judgement judgement,
                                 unsigned without_outliers, excess *found) {
  FS_TRY(post(control, engine, judgement, without_outliers));
  FS_TRY(fs_wait(engine));
  return read_totals(control, engine, judgement, found);
}

/* Outliers are left out, unless they are too many to mend. */
static farsum_status settle_outliers(fs_control *control, fs_engine *engine, fs_judgement judgement,
                                     excess *found) {
  if (found->too_many_outliers)
    FS_TRY(judge_again(control, engine, judgement, found->too_many_outliers, found));
  control->largest_part = found->largest_part;
  return FARSUM_OK;
}

/* Rounding is to blame if it takes its share of the rms, or could by itself be what one target suffers. */
static bool widen_arithmetic(fs_control *control, const excess *found, int64_t targets,
                             fs_accuracy *accuracy) {
  const double at_one_target = found->rounding * (double)targets / fs_square(FS_WATCHED_LIMIT);
  const bool to_blame = (found->total > 1 && found->rounding > fmin(1 - FS_AIM, found->truncation)) ||
                        (found->watched > 1 && at_one_target > (1 - FS_AIM) * found->watched);
  if (!to_blame || accuracy->arithmetic == FS_DOUBLE) return false;
  if (accuracy->arithmetic == FS_SINGLE)
    accuracy->arithmetic = FS_MIXED;
  else if (control->single_near)
    control->single_near = false;
  else
    accuracy->arithmetic = FS_DOUBLE;
  return true;
}

farsum_status fs_control_summarise(fs_control *control, fs_engine *engine, const fs_ladder *ladder,
                                   int order) {
  fs_begin_phase(engine, FARSUM_REPORT_CONTROL_SECONDS);
  FS_TRY(bind_arrays(control, engine));
  for (fs_model *model = control->model; model < control->model + control->models; model++) {
    model->order = order;
    model->single_near = control->single_near;
    model->sampling = !engine->subset && engine->targets >= FS_SAMPLED_TARGETS && order <= FS_SAMPLED_ORDER;
    set_ladder(model, ladder);
    FS_TRY(engine->backend->summarise(engine->work, model));
  }
  return FARSUM_OK;
}

static fs_judgement latest_choice(const fs_control *control) {
  return control->by_whole_sum ? FS_CHOOSE_BY_RESULTS : FS_CHOOSE_BY_GUESS;
}

farsum_status fs_post_choice(fs_control *control, fs_engine *engine, bool by_whole_sum) {
  fs_begin_phase(engine, FARSUM_REPORT_CONTROL_SECONDS);
  control->by_whole_sum = by_whole_sum;
  return post(control, engine, latest_choice(control), 0);
}

/* A cell shows only its strongest source, so the search is repeated until it lists no more. Those that still
 * stand out stay, and limit the scales around them. */
static farsum_status seek_heavy(fs_control *control, fs_engine *engine, fs_ruling *ruling) {
  bool listed = false;
  FS_TRY(fs_find_heavy(engine, control->model, control->models, control->tolerance, &listed));
  control->sought_heavy = !listed, *ruling = listed ? FS_WITHDRAW : FS_ACCEPT;
  return FARSUM_OK;
}

/* Whether there may be heavy sources. */
static bool record_lopsided(fs_engine *engine, bool lopsided) {
  return engine->choices->lopsided = lopsided || engine->dominance->any_heavy;
}

farsum_status fs_control_seek_heavy(fs_control *control, fs_engine *engine, fs_ruling *ruling) {
  fs_leaders root;
  FS_TRY(fs_copy(engine, &root, control->model->leaders, sizeof root));
  return record_lopsided(engine, root.any_lopsided) ? seek_heavy(control, engine, ruling) : FARSUM_OK;
}

static fs_ruling rule_on_choice(fs_control *control, const fs_engine *engine, excess found,
                                fs_accuracy *accuracy) {
  const double over = fmax(fmax(found.total, found.watched), found.truncation * control->strictness);
  if (widen_arithmetic(control, &found, engine->whole.rows, accuracy)) {
    /* The upward pass is repeated anyway, so a doubtful order goes up with it. */
    if (found.truncation > FS_AIM && accuracy->order < FARSUM_MAX_ORDER)
      accuracy->order = fs_raised_order(accuracy->order, 1);
    return FS_RETRY;
  }
  if (over > 1 && accuracy->order < FARSUM_MAX_ORDER) {
    accuracy->order = fs_raised_order(accuracy->order, over);
    return FS_RETRY;
  }
  return over > 1 && control->by_whole_sum ? FS_EXHAUSTED : FS_ACCEPT; /* a guess is no reason to give up */
}

farsum_status fs_control_choose(fs_control *control, fs_engine *engine, bool gone_on, fs_accuracy *accuracy,
                                fs_ruling *ruling) {
  excess found;
  FS_TRY(read_totals(control, engine, latest_choice(control), &found));
  const bool seeks_heavy = !control->sought_heavy && record_lopsided(engine, found.lopsided);
  fs_control trial = *control;
  fs_accuracy raised = *accuracy;
  const bool stands =
      !found.too_many_outliers && !seeks_heavy && rule_on_choice(&trial, engine, found, &raised) == FS_ACCEPT;
  if (!control->choices++) engine->choices->first_choice_stood = stands;
  *ruling = FS_RETRY;
  if (gone_on && !stands) return FARSUM_OK;
  if (seeks_heavy) FS_TRY(seek_heavy(control, engine, ruling));
  if (*ruling == FS_WITHDRAW) return FARSUM_OK;
  if (seeks_heavy && control->model->limits)
    FS_TRY(judge_again(control, engine, latest_choice(control), 0, &found));
  FS_TRY(settle_outliers(control, engine, latest_choice(control), &found));
  *ruling = rule_on_choice(control, engine, found, accuracy);
  return FARSUM_OK;
}

static fs_ruling tighten(fs_control *control, double factor) {
  control->strictness *= fmin(factor, MOST_TIGHTENING) / FS_AIM;
  return control->strictness < MOST_STRICTNESS ? FS_RETRY : FS_EXHAUSTED;
}

static farsum_status find_flatness(fs_engine *engine, bool *flat) {
  fs_ranks *ranks = engine->context->ranks;
  const fs_frame *frame = &engine->frame;
  fs_flatness job = {0};
  fs_tally found;
  job.arrays = engine->work->arrays;
  FS_TRY(FS_RUN_TALLY(engine, fs_blend_target, &job, engine->targets, &found));
  FS_TRY(fs_tally_over(ranks, &found));
  for (int k = 0; k < 3; k++) job.blend[k] = found.sum[k] / found.sum[3];
  FS_TRY(FS_RUN_TALLY(engine, fs_measure_height, &job, engine->sources, &found));
  FS_TRY(fs_tally_over(ranks, &found));
  const double furthest = 2 * frame->side + frame->scale * sqrt(fs_dot(frame->shift, frame->shift));
  *flat = found.most[0] <= FS_ROUNDING_OF_HEIGHT * furthest;
  return FARSUM_OK;
}

farsum_status fs_control_bound_l2(fs_control *control, fs_engine *engine, const fs_request *request,
                                  const fs_result_sizes *sizes) {
  bool flat = false;
  if (request->only_dipoles && !request->ignores_potential) FS_TRY(find_flatness(engine, &flat));
  for (fs_model *model = control->model; model < control->model + control->models; model++)
    for (int output = flat; output < FS_OUTPUTS; output++)
      model->ceiling[output] = sizes->squares[fs_derivative(model, output)] / (double)engine->whole.rows;
  return FARSUM_OK;
}

static farsum_status mend(const fs_control *control, fs_engine *engine, const fs_model *model,
                          fs_left_out outliers) {
  if (!outliers.anywhere) return FARSUM_OK;
  if (outliers.here)
    FS_TRY(engine->backend->direct(engine->work, model->arrays.tree.sources,
                                   &(fs_listed){model->outlier, (int32_t)outliers.here, model->slot}));
  return fs_run_hooks(
      engine, FS_AFTER_DIRECT,
      &(fs_round){.request = control->request, .listed = model->outlier, .count = (int32_t)outliers.here});
}

farsum_status fs_post_estimate(fs_control *control, fs_engine *engine) {
  return post(control, engine, FS_ESTIMATE, 0);
}

farsum_status fs_control_estimate(fs_control *control, fs_engine *engine, fs_accuracy *accuracy,
                                  double *estimate, fs_ruling *ruling) {
  excess found;
  FS_TRY(read_totals(control, engine, FS_ESTIMATE, &found));
  FS_TRY(settle_outliers(control, engine, FS_ESTIMATE, &found));
  *estimate = fs_total_error(control->budget, found.total) * control->tolerance * control->request->optimism;
  const double over = fmax(found.total, found.watched);
  if (over <= 1) {
    *ruling = FS_ACCEPT;
    memcpy(control->outliers, found.outliers, sizeof found.outliers);
  } else if (widen_arithmetic(control, &found, engine->whole.rows, accuracy)) {
    *ruling = FS_RETRY;
  } else { /* A first failure is mostly one of the guessed scales, and the results now replace those. */
    const double factor = control->failed_estimates ? over : fmin(over, FS_CAUTION);
    /* A single target's error comes from large cells, whose grade is the finest already. */
    if (control->failed_estimates++ || found.truncation < 1)
      accuracy->order = fs_raised_order(accuracy->order, 1);
    *ruling = tighten(control, factor);
  }
  return FARSUM_OK;
}

farsum_status fs_control_mend(fs_control *control, fs_engine *engine) {
  fs_begin_phase(engine, FARSUM_REPORT_CONTROL_SECONDS);
  FS_TRY(bind_arrays(control, engine));
  for (int i = 0; i < control->models; i++) {
    FS_TRY(mend(control, engine, &control->model[i], control->outliers[i]));
    FS_TRY(fs_keep_mended(engine, control->model[i].outlier, (int32_t)control->outliers[i].here));
  }
  return FARSUM_OK;
}

farsum_status fs_control_lever(const fs_control *control, fs_engine *engine, const double centre[3],
                               fs_tally *variances) {
  *variances = fs_no_tally();
  for (int i = 0; i < (control->request->form.dipoles ? control->models : 1); i++) {
    const fs_leverage_job job = {control->model[i],
                                 {centre[0], centre[1], centre[2]},
                                 fs_pair_tolerance(control->request, engine->whole.rows)};
    fs_tally found;
    FS_TRY(FS_RUN_TALLY(engine, fs_lever_cell, &job, 8 * (int64_t)job.model.arrays.tree.groups, &found));
    *variances = fs_merge_tallies(*variances, found);
  }
  return fs_tally_over(engine->context->ranks, variances);
}

farsum_status fs_mend_targets(fs_engine *engine, const fs_request *request, const int32_t places[],
                              int32_t count) {
  fs_control control;
  double most = count;
  FS_TRY(fs_max_over(engine->context->ranks, &most, 1));
  if (most == 0) return FARSUM_OK;
  fs_control_init(&control, engine, request);
  FS_TRY(bind_arrays(&control, engine));
  for (int32_t first = 0; first < most; first += FS_MOST_OUTLIERS) {
    const fs_left_out some = {FS_MAX(FS_MIN(count - first, FS_MOST_OUTLIERS), 0), 1};
    FS_TRY(fs_copy(engine, control.model->outlier, places + first, some.here * sizeof *places));
    FS_TRY(mend(&control, engine, control.model, some));
  }
  return FARSUM_OK;
}

farsum_status fs_mend_buried(fs_engine *engine, const fs_request *request) {
  fs_control control;
  excess found;
  fs_control_init(&control, engine, request);
  control.models = 1;
  FS_TRY(judge_again(&control, engine, FS_FIND_BURIED, 0, &found));
  const fs_left_out buried = found.outliers[0];
  return buried.anywhere <= FS_MOST_OUTLIERS ? mend(&control, engine, control.model, buried) : FARSUM_OK;
}

fs_ruling fs_control_missed(fs_control *control, double miss, fs_accuracy *accuracy) {
  accuracy->arithmetic = FS_DOUBLE;
  control->single_near = false;
  return tighten(control, fs_square(miss) / FS_AIM);
}
