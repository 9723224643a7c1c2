#include "control/control.h"

#include <string.h>

#include "control/choices.h"
#include "control/steps.h"
#include "sum/feature.h"

/* The model's estimate may reach this multiple of the tolerance, and the choice of grades aims at this share
 * of the resulting variance. doc/accuracy.md shows the errors that come of it. */
#define ESTIMATE_LIMIT 0.9
#define AIM 0.55
#define WATCHED_LIMIT 60.0 /* times the estimate's limit */
/* An error that does not average out is one draw from its distribution, and counts this many times more. */
#define DOMINANT_MARGIN 10.0
#define ROUNDING_SHARE 0.5
/* Of the limit on the variance, for a treecode in a cell: a box's images err alike, and so add up. */
#define SHARE_OF_REPEATED 0.1

/* A target is an outlier if it alone takes this share of the limit on the sum. */
#define OUTLIER_SHARE 0.01
/* Outliers that may be mended for each degree of the expansions, at about a fifth of the cost of a sum. */
enum { OUTLIERS_A_DEGREE = FS_MOST_OUTLIERS / (FARSUM_MAX_ORDER + 1) };

#define MOST_STRICTNESS 1e24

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
                                       .batch = engine->backend->batch,
                                       .treecode = engine->treecode,
                                       .ignores_potential = request->ignores_potential,
                                       .floor = FS_ROUNDING_FLOOR / request->tolerance,
                                       .ceiling = {INFINITY, INFINITY},
                                       .group_share = engine->subset ? share : FS_MAX(share, 1),
                                       .guide = setting.guide,
                                       .stubs = setting.census_of_stubs,
                                       .cell_width = setting.cell_width,
                                       .density = setting.density,
                                       .heavy = setting.heavy,
                                       .least_summed = setting.least_summed,
                                       .cube = fs_cube_spectrum()},
                          .request = request,
                          .may_mend = !setting.incomplete,
                          .models = request->form.hessian ? 2 : 1,
                          .single_near = fs_near_field_starts_in_float(request),
                          .tolerance = fs_nominal_tolerance(request),
                          .limit = fs_square(ESTIMATE_LIMIT * request->tolerance * request->optimism),
                          .strictness = 1};
  if (setting.lattice.periodic && engine->treecode) control->limit *= SHARE_OF_REPEATED;
  if (!request->form.hessian) return;
  control->model[1] = control->model[0];
  control->model[0].graded = control->model[1].hessian = control->model[1].ignores_potential = true;
}

static size_t lay_out(fs_control *control, void *memory) {
  const fs_tree_shape *shape = control->model->shape;
  const size_t groups = (size_t)shape->level_start[shape->levels], cells = 8 * groups;
  fs_layout layout = {memory, 0};
  uint8_t *grade = fs_take(&layout, groups);
  fs_field *slot = fs_take(&layout, FS_MENDING_SLOTS * sizeof *slot);
  for (fs_model *model = control->model; model < control->model + control->models; model++) {
    model->census = fs_take(&layout, cells * sizeof *model->census);
    model->leaders = fs_take(&layout, cells * sizeof *model->leaders);
    model->strength = fs_take(&layout, cells * sizeof *model->strength);
    model->exposure = fs_take(&layout, cells * sizeof *model->exposure);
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
  void *memory = NULL;
  FS_TRY(engine->backend->arrays(engine->state, lay_out(control, NULL), &control->model[0].arrays, &memory));
  control->model[0].arrays.set_aside = fs_sources_set_aside(engine);
  control->model[1].arrays = control->model[0].arrays;
  (void)lay_out(control, memory);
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

/* An outlook in multiples of the limits. */
typedef struct {
  double total, truncation, rounding, watched;
  fs_left_out outliers[2]; /* by each model */
  bool lopsided;
} excess;

static double worse(double a, double b) { return isnan(a) || isnan(b) ? INFINITY : fmax(a, b); }

/* The outlook is that of all ranks. */
static farsum_status look_out(fs_engine *engine, const fs_model *model, fs_outlook *outlook,
                              fs_left_out *outliers) {
  FS_TRY(engine->backend->judge(engine->state, model, outlook));
  fs_tally all = fs_no_tally();
  double *const sums[] = {&outlook->sum.truncation[0], &outlook->sum.truncation[1], &outlook->sum.rounding[0],
                          &outlook->sum.rounding[1]};
  for (int i = 0; i < 4; i++) all.sum[i] = *sums[i];
  all.sum[4] = (double)outlook->outliers, all.most[0] = outlook->watched, all.most[1] = outlook->dominant;
  all.sum[5] = outlook->lopsided;
  FS_TRY(fs_tally_over(engine->context->ranks, &all));
  for (int i = 0; i < 4; i++) *sums[i] = all.sum[i];
  outlook->watched = all.most[0], outlook->dominant = all.most[1], outlook->lopsided = all.sum[5] > 0;
  *outliers = (fs_left_out){outlook->outliers, (int64_t)all.sum[4]};
  return FARSUM_OK;
}

/* Outliers are left out, unless they are too many to mend. */
static farsum_status consult(const fs_control *control, fs_engine *engine, fs_model *model,
                             fs_outlook *outlook, fs_left_out *outliers) {
  const fs_whole *whole = &engine->whole;
  model->outlying = fs_square(WATCHED_LIMIT) * control->limit;
  model->dominating = OUTLIER_SHARE * (double)whole->rows * control->limit;
  FS_TRY(look_out(engine, model, outlook, outliers));
  const double images_too = (double)whole->particles / (double)whole->sources;
  const double affordable =
      !control->may_mend ? 0 : OUTLIERS_A_DEGREE * (model->order + 1) * fmax(images_too, 0.3);
  if ((double)outliers->anywhere <= affordable) return FARSUM_OK;
  model->outlying = model->dominating = INFINITY;
  return look_out(engine, model, outlook, outliers);
}

static farsum_status judge(fs_control *control, fs_engine *engine, fs_judgement judgement, excess *found) {
  const double unit = 1 / (control->limit * (double)engine->whole.rows);
  *found = (excess){0};
  if (judgement != FS_AUDIT) control->dominant = 0;
  for (int i = control->models - 1; i >= 0; i--) {
    fs_outlook outlook;
    control->model[i].judgement = judgement;
    control->model[i].allowed = AIM * control->limit / control->strictness;
    FS_TRY(consult(control, engine, &control->model[i], &outlook, &found->outliers[i]));
    for (int output = 0; output < FS_OUTPUTS; output++) {
      const double truncation = unit * outlook.sum.truncation[output],
                   rounding = unit * outlook.sum.rounding[output];
      found->total = worse(found->total, truncation + rounding);
      found->truncation = worse(found->truncation, truncation);
      found->rounding = worse(found->rounding, rounding);
    }
    found->lopsided |= outlook.lopsided;
    found->watched = worse(found->watched, outlook.watched / (fs_square(WATCHED_LIMIT) * control->limit));
    control->dominant = worse(control->dominant, unit * outlook.dominant);
  }
  found->total += DOMINANT_MARGIN * control->dominant;
  return FARSUM_OK;
}

/* Rounding is to blame if it takes its share of the rms, or could by itself be what one target suffers. */
static bool widen_arithmetic(fs_control *control, const excess *found, int64_t targets,
                             fs_accuracy *accuracy) {
  const double at_one_target = found->rounding * (double)targets / fs_square(WATCHED_LIMIT);
  const bool to_blame =
      (found->total > 1 && (found->rounding > ROUNDING_SHARE || found->rounding > found->truncation)) ||
      (found->watched > 1 && at_one_target > 0.5 * found->watched);
  if (!to_blame || accuracy->arithmetic == FS_DOUBLE) return false;
  if (accuracy->arithmetic == FS_SINGLE)
    accuracy->arithmetic = FS_MIXED;
  else if (control->single_near)
    control->single_near = false;
  else
    accuracy->arithmetic = FS_DOUBLE;
  return true;
}

farsum_status fs_control_expose(fs_control *control, fs_engine *engine, const fs_ladder *ladder, int order) {
  fs_begin_phase(engine, FARSUM_REPORT_CONTROL_SECONDS);
  FS_TRY(bind_arrays(control, engine));
  for (fs_model *model = control->model; model < control->model + control->models; model++) {
    model->order = order;
    model->single_near = control->single_near;
    model->sampling = !engine->subset && engine->targets >= 50000 && order <= 21;
    set_ladder(model, ladder);
    FS_TRY(engine->backend->expose(engine->state, model));
  }
  return FARSUM_OK;
}

/* Heavy sources are listed once. Those that stand out after that stay, and limit the scales around them. */
static farsum_status judge_choice(fs_control *control, fs_engine *engine, fs_judgement judgement,
                                  excess *found, bool *listed) {
  const bool any_heavy = engine->dominance->any_heavy;
  FS_TRY(bind_arrays(control, engine));
  FS_TRY(judge(control, engine, judgement, found));
  if (control->sought_heavy || !(found->lopsided || any_heavy)) return FARSUM_OK;
  FS_TRY(fs_find_heavy(engine, control->model, control->models, control->tolerance, !any_heavy, listed));
  control->sought_heavy = !*listed;
  return control->model->limits ? judge(control, engine, judgement, found) : FARSUM_OK;
}

farsum_status fs_control_choose(fs_control *control, fs_engine *engine, bool complete, fs_accuracy *accuracy,
                                fs_ruling *ruling) {
  excess found;
  bool listed = false;
  fs_begin_phase(engine, FARSUM_REPORT_CONTROL_SECONDS);
  FS_TRY(judge_choice(control, engine, complete ? FS_CHOOSE_BY_RESULTS : FS_CHOOSE_BY_ESTIMATE, &found,
                      &listed));
  *ruling = FS_WITHDRAW;
  if (listed) return FARSUM_OK;

  /* With exclusions the audit tends to find more than the choice foresaw, and a degree costs less than a
   * round. The dominant part stays as it is. */
  const double growth =
      engine->kin.partners.offset && !complete && accuracy->order < FARSUM_MAX_ORDER ? 0.2 : 0;
  const double foreseen = found.total + growth * fmin(found.truncation + found.rounding, 1);
  const double over = fmax(fmax(foreseen, found.watched), found.truncation * control->strictness);
  if (widen_arithmetic(control, &found, engine->whole.rows, accuracy)) {
    /* The upward pass is repeated anyway, so a doubtful order goes up with it. */
    if (found.truncation > AIM && accuracy->order < FARSUM_MAX_ORDER)
      accuracy->order = fs_raised_order(accuracy->order, 1);
    *ruling = FS_RETRY;
  } else if (over > 1 && accuracy->order < FARSUM_MAX_ORDER) {
    accuracy->order = fs_raised_order(accuracy->order, over);
    *ruling = FS_RETRY;
  } else { /* An estimate is no reason to give up: the audit will know. */
    *ruling = over > 1 && complete ? FS_EXHAUSTED : FS_ACCEPT;
  }
  return FARSUM_OK;
}

static fs_ruling tighten(fs_control *control, double factor) {
  control->strictness *= factor;
  return control->strictness < MOST_STRICTNESS ? FS_RETRY : FS_EXHAUSTED;
}

static farsum_status find_flatness(fs_engine *engine, bool *flat) {
  fs_ranks *ranks = engine->context->ranks;
  const fs_frame *frame = &engine->frame;
  fs_flatness job = {0};
  fs_tally found;
  FS_TRY(fs_find_arrays(engine, &job.arrays));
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
  if (outliers.here) FS_TRY(engine->backend->mend(engine->state, model, (int32_t)outliers.here));
  return fs_run_hooks(
      engine, FS_AFTER_DIRECT,
      &(fs_round){.request = control->request, .listed = model->outlier, .count = (int32_t)outliers.here});
}

farsum_status fs_control_audit(fs_control *control, fs_engine *engine, fs_accuracy *accuracy,
                               double *estimate, fs_ruling *ruling) {
  excess found;
  FS_TRY(bind_arrays(control, engine));
  FS_TRY(judge(control, engine, FS_AUDIT, &found));
  *estimate = sqrt(found.total * control->limit);
  const double over = fmax(found.total, found.watched);
  if (over <= 1) {
    *ruling = FS_ACCEPT;
    memcpy(control->outliers, found.outliers, sizeof found.outliers);
  } else if (widen_arithmetic(control, &found, engine->whole.rows, accuracy)) {
    *ruling = FS_RETRY;
  } else { /* A first failure is mostly one of the estimated scales, and the results now replace those. */
    const double most = control->failed_audits ? 1e6 : 10;
    /* A single target's error comes from large cells, whose grade is the finest already. */
    if (control->failed_audits++ || found.truncation < 1)
      accuracy->order = fs_raised_order(accuracy->order, 1);
    *ruling = tighten(control, 2 * fmin(over, most));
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
    if (some.here)
      FS_TRY(engine->backend->from_host(engine->state, control.model->outlier, places + first,
                                        some.here * sizeof *places));
    FS_TRY(mend(&control, engine, control.model, some));
  }
  return FARSUM_OK;
}

farsum_status fs_mend_buried(fs_engine *engine, const fs_request *request, bool *mended) {
  fs_control control;
  fs_outlook outlook;
  fs_left_out buried;
  fs_control_init(&control, engine, request);
  FS_TRY(bind_arrays(&control, engine));
  control.model->judgement = FS_FIND_BURIED;
  FS_TRY(look_out(engine, control.model, &outlook, &buried));
  *mended = buried.anywhere <= FS_MOST_OUTLIERS;
  return *mended ? mend(&control, engine, control.model, buried) : FARSUM_OK;
}

fs_ruling fs_control_missed(fs_control *control, double miss, fs_accuracy *accuracy) {
  accuracy->arithmetic = FS_DOUBLE;
  control->single_near = false;
  return tighten(control, 4 * fmin(fs_square(miss), 1e8));
}
