#include "boxes/convolution.h"

#include <string.h>

#include "boxes/steps.h"

/* What an offset costs with its transforms; and in sides, the cutoff from which those cost more than aliases.
 */
#define OFFSET_OVER_ALIAS 8.0
#define WIDEST_CUTOFF 7.9

static size_t complex_bytes(bool single) { return 2 * fs_real_bytes(single); }

/* Only the highest digit is halved, so the waves that are kept come first. */
static int32_t wanted_waves(const fs_numbering *numbering, int axis, int32_t before) {
  const int32_t count = numbering->wrap[axis][axis], low = numbering->low[axis];
  return before > 1 ? count : (count / low / 2 + 1) * low;
}

fs_wave_share fs_all_waves(const fs_numbering *numbering) {
  int32_t waves = 1;
  for (int a = 0; a < 3; a++) waves *= wanted_waves(numbering, a, waves);
  return (fs_wave_share){*numbering, numbering->boxes, waves, waves, .constant = 0};
}

static bool is_skewed(const fs_numbering *numbering, int axis) {
  return (axis > 0 && numbering->wrap[axis][0]) || (axis > 1 && numbering->wrap[axis][1]);
}

static void plan_digits(fs_transforms *plan) {
  const fs_wave_share *share = &plan->share;
  const fs_numbering *numbering = &share->numbering;
  for (int32_t digit = 0, outer = 1, tail = numbering->boxes; digit < FS_MOST_DIGITS; digit++) {
    const int32_t a = digit / 2, low = numbering->low[a],
                  radix = digit % 2 ? low : numbering->wrap[a][a] / low;
    if (a == 2) outer = share->own / tail;
    if (radix == 1 && (digit || numbering->boxes > 1)) continue; /* one stage at least keeps the multipoles */
    const bool of_all = share->pencil && a < 2;
    tail /= radix, plan->shared_digits += of_all;
    plan->stage[plan->stages++] =
        (fs_stage_plan){.axis = a,
                        .step = digit % 2 ? 1 : low,
                        .spaces = radix,
                        .of_all = of_all,
                        .radix = radix,
                        .waves = radix,
                        .outer = outer,
                        .tail = tail,
                        .matrices = digit % 2 || is_skewed(numbering, a) ? outer : FS_MIN(outer, 1)};
    outer *= radix;
  }
  plan->digits = plan->stages;
}

/* A rank's pencils are in no pattern, so one stage makes them from the offsets along both first axes. */
static void plan_table(const int32_t reach[3], fs_transforms *plan) {
  const fs_wave_share *share = &plan->share;
  const fs_numbering *numbering = &share->numbering;
  for (int32_t a = share->pencil ? 1 : 0, outer = 1; a < 3; a++) {
    const int32_t count = numbering->wrap[a][a], beside = share->pencil && a == 1 ? reach[0] : 0,
                  tail = (a < 1 ? numbering->wrap[1][1] : 1) * (a < 2 ? numbering->wrap[2][2] : 1),
                  waves = !share->pencil ? wanted_waves(numbering, a, outer)
                          : a == 1       ? share->leading / tail
                                         : count;
    plan->stage[plan->stages++] =
        (fs_stage_plan){.axis = a,
                        .first = -reach[a],
                        .step = 1,
                        .spaces = (2 * reach[a] + 1) * (2 * beside + 1),
                        .beside = beside,
                        .radix = count,
                        .waves = waves,
                        .outer = outer,
                        .tail = tail,
                        .matrices = is_skewed(numbering, a) ? outer : FS_MIN(outer, 1)};
    outer *= waves;
  }
}

static size_t lay_out_transforms(fs_convolution *convolution) {
  fs_transforms *plan = &convolution->transforms;
  fs_layout layout = {convolution->transform_room.data, 0};
  const size_t number = complex_bytes(plan->single), waves = plan->share.own;
  plan->root = plan->share.pencil ? NULL : fs_take(&layout, waves * sizeof *plan->root);
  plan->phases = fs_take(&layout, waves * sizeof *plan->phases);
  plan->opposite = fs_take(&layout, waves * sizeof *plan->opposite);
  convolution->constants =
      fs_take(&layout, fs_table_size(FS_HIGHEST_BOX_ORDER) * number * FS_TERM_CONSTANTS / 2);
  for (fs_stage_plan *stage = plan->stage; stage < plan->stage + plan->stages; stage++) {
    stage->forward =
        fs_take(&layout, number * stage->matrices * stage->spaces * fs_padded_rows(stage->waves));
    stage->backward =
        fs_take(&layout, number * stage->matrices * stage->waves * fs_padded_rows(stage->spaces));
  }
  return layout.used;
}

static farsum_status make_transforms(fs_convolution *convolution, const fs_engine *engine,
                                     const fs_wave_share *share) {
  fs_transforms *plan = &convolution->transforms;
  *plan = (fs_transforms){.share = *share, .single = convolution->table.single};
  plan_digits(plan), plan_table(convolution->table.reach, plan);
  FS_TRY(fs_reserve(fs_arena_of(engine), &convolution->transform_room, lay_out_transforms(convolution)));
  (void)lay_out_transforms(convolution);
  int64_t lines = 0;
  for (int i = 0; i < plan->stages; i++) lines += fs_lines_of(&plan->stage[i]);
  FS_TRY(FS_RUN_STEP(engine, fs_list_wave, plan, share->own));
  FS_TRY(FS_RUN_STEP(engine, fs_fill_line, plan, lines));
  return FS_RUN_STEP(engine, fs_fill_constants, (&(fs_constant_job){plan->single, convolution->constants}),
                     1 + (plan->single ? FS_HIGHEST_IN_FLOAT : FS_HIGHEST_BOX_ORDER));
}

/* `side` has the boxes' array, and then the waves'. */
static fs_product_job product_of(const fs_stage_plan *stage, bool single, bool forward, int64_t width,
                                 void *const side[2]) {
  const int32_t rows = forward ? stage->waves : stage->spaces,
                columns = forward ? stage->spaces : stage->waves;
  return (fs_product_job){.outer = stage->outer,
                          .rows = rows,
                          .columns = columns,
                          .single = single,
                          .width = width,
                          .matrix_stride = stage->matrices > 1 ? (int64_t)columns * fs_padded_rows(rows) : 0,
                          .matrix = forward ? stage->forward : stage->backward,
                          .in = side[!forward],
                          .out = side[forward]};
}

/* What is left of the offsets after a stage, times a row. */
static int64_t table_width(const fs_table_job *table, const fs_stage_plan *stage) {
  int64_t width = fs_row_width(table->degree, table->single);
  for (int a = stage->axis + 1; a < 3; a++) width *= 2 * table->reach[a] + 1;
  return width;
}

static fs_table_work table_work(const fs_convolution *convolution, void *at_waves, bool forward) {
  const fs_table_job *table = &convolution->table;
  const fs_transforms *plan = &convolution->transforms;
  const int stages = plan->stages - plan->digits;
  void *arrays[] = {table->at_offsets, convolution->between[0], convolution->between[1], NULL};
  fs_table_work work = {*table, {.stages = stages, .terms = fs_row_width(table->degree, table->single)}};
  work.job.at_waves = arrays[stages] = at_waves;
  for (int i = 0; i < stages; i++) {
    const fs_stage_plan *stage = &plan->stage[plan->digits + i];
    work.transform.stage[forward ? i : stages - 1 - i] =
        product_of(stage, table->single, forward, table_width(table, stage), arrays + i);
  }
  return work;
}

static size_t lay_out_table(fs_convolution *convolution) {
  fs_table_job *table = &convolution->table;
  fs_layout layout = {convolution->table_room.data, 0};
  const size_t number = complex_bytes(table->single);
  table->strain = fs_take(&layout, ((size_t)table->offsets + table->waves) * sizeof *table->strain);
  table->aliases = fs_take(&layout, table->waves * sizeof *table->aliases);
  table->alias = fs_take(&layout, (size_t)table->waves * table->most_aliases * sizeof *table->alias);
  const fs_transforms *plan = &convolution->transforms;
  table->at_offsets = fs_take(&layout, number * table->offsets * fs_row_width(table->degree, table->single));
  for (int i = plan->digits; i < plan->stages; i++) {
    const fs_stage_plan *stage = &plan->stage[i];
    *(i + 1 < plan->stages ? &convolution->between[i - plan->digits] : &table->at_waves) =
        fs_take(&layout, number * stage->outer * stage->waves * table_width(table, stage));
  }
  return layout.used;
}

fs_box_shape fs_tabulated_shape(const fs_box_shape *shape, double exponent) {
  return fs_rounded_shape(shape, fmax(exp(-exponent) / 8, 0x1p-52));
}

double fs_table_cutoff(double exponent, double near_square) {
  return fmax(2.6 + exponent / 7, sqrt(near_square) + 1);
}

static void end_kernel(fs_vacuum vacuum, fs_table_job *table) {
  const bool wire = vacuum.radius > 0;
  const double *normal = wire ? table->shape.edge[0] : table->shape.dual[2], length = fs_length(normal);
  for (int k = 0; k < 3; k++) table->split.normal[k] = normal[k] / length;
  table->split.end = wire ? vacuum.radius : table->numbering.wrap[2][2] / (2 * length);
  table->period = wire ? table->numbering.wrap[0][0] * length : 0;
}

/* Both parts end at exp(-exponent). A wider cutoff means more offsets, and fewer aliases for each wave. */
static fs_table_job table_for(const fs_box_sum *sum, const fs_wave_share *share, fs_box_choice choice,
                              fs_vacuum vacuum) {
  const double balanced =
      fmin(pow(share->usually_leading / OFFSET_OVER_ALIAS, 1.0 / 6) * sqrt(2 * choice.exponent / FS_TWO_PI),
           WIDEST_CUTOFF);
  fs_table_job table = {.numbering = share->numbering,
                        .shape = fs_tabulated_shape(&sum->passes.shape, choice.exponent),
                        .near = sum->near,
                        .cutoff = fmin(fmax(fs_table_cutoff(choice.exponent, sum->near.square), balanced),
                                       vacuum.margin > 0 ? vacuum.margin : INFINITY),
                        .most_aliases = 1,
                        .degree = 2 * choice.order,
                        .offsets = 1,
                        .waves = share->leading,
                        .single = choice.single};
  table.split =
      (fs_split){.alpha = sqrt(choice.exponent) / table.cutoff, .volume = fs_box_volume(&table.shape)};
  table.wave_cutoff = 2 * choice.exponent / table.cutoff;
  if (vacuum.margin > 0) end_kernel(vacuum, &table);
  for (int a = 0; a < 3; a++) {
    table.reach[a] = (int32_t)(table.cutoff * fs_length(table.shape.dual[a]));
    table.offsets *= 2 * table.reach[a] + 1;
    table.most_turns[a] = table.wave_cutoff * fs_length(table.shape.edge[a]) / FS_TWO_PI;
    table.most_aliases *= 1 + (int32_t)(2.000001 * table.most_turns[a]);
  }
  for (size_t n = 0; n < sizeof table.per_odd / sizeof *table.per_odd; n++)
    table.per_odd[n] = 1 / (2 * (double)n - 1);
  table.per_box = 1.0 / table.numbering.boxes, table.most_aliases += FS_ALIASES_AT_ONCE - 1;
  return table;
}

static bool share_transforms(const fs_table_job *a, const fs_table_job *b) {
  return a->single == b->single && fs_are_numbered_alike(&a->numbering, &b->numbering) &&
         !memcmp(a->reach, b->reach, sizeof a->reach);
}

static bool are_alike(const fs_table_job *a, const fs_table_job *b) {
  bool alike = share_transforms(a, b) && a->degree == b->degree && a->split.alpha == b->split.alpha &&
               a->split.end == b->split.end && a->period == b->period && a->cutoff == b->cutoff &&
               fs_are_same_boxes(&a->near, &b->near);
  for (int i = 0; i < 9; i++) alike &= a->shape.edge[i / 3][i % 3] == b->shape.edge[i / 3][i % 3];
  return alike;
}

/* A back end that was dropped has taken its memory with it. */
static farsum_status bring_up_to_date(fs_convolution *convolution, fs_engine *engine,
                                      const fs_wave_share *share, const fs_table_job *wanted) {
  convolution->has_transforms &=
      convolution->transform_room.data && share_transforms(wanted, &convolution->table);
  convolution->has_table &= convolution->has_transforms && are_alike(wanted, &convolution->table);
  if (convolution->has_table) return FARSUM_OK;
  convolution->table = *wanted;
  if (!convolution->has_transforms) {
    fs_begin_phase(engine, FARSUM_REPORT_OPERATOR_SECONDS);
    FS_TRY(make_transforms(convolution, engine, share));
  }
  convolution->has_transforms = true;
  FS_TRY(fs_reserve(fs_arena_of(engine), &convolution->table_room, lay_out_table(convolution)));
  (void)lay_out_table(convolution);
  convolution->table.phases = convolution->transforms.phases;
  convolution->making = table_work(convolution, convolution->table.at_waves, true);
  return FARSUM_OK;
}

farsum_status fs_prepare_convolution(fs_convolution *convolution, fs_engine *engine,
                                     const fs_wave_share *share, fs_box_choice choice, fs_vacuum vacuum,
                                     fs_box_sum *sum) {
  const fs_table_job wanted = table_for(sum, share, choice, vacuum);
  FS_TRY(bring_up_to_date(convolution, engine, share, &wanted));
  fs_box_passes *passes = &sum->passes;
  passes->constants = convolution->constants, passes->opposite = convolution->transforms.opposite;
  passes->waves = wanted.waves, passes->constant_wave = share->constant,
  passes->table = convolution->table.at_waves;
  if (passes->correlation) convolution->straining = table_work(convolution, passes->correlation, false);
  sum->table = convolution->has_table ? NULL : &convolution->making;
  sum->strain = passes->correlation ? &convolution->straining : NULL;
  return FARSUM_OK;
}

static fs_box_transform transform_digits(const fs_transforms *plan, bool of_all, bool forward, int terms,
                                         fs_box_fields *fields) {
  const int first = of_all ? 0 : plan->shared_digits, end = of_all ? plan->shared_digits : plan->digits;
  fs_box_transform job = {.stages = end - first, .terms = terms};
  for (int i = 0; i < job.stages; i++) {
    const fs_stage_plan *stage = &plan->stage[forward ? first + i : end - 1 - i];
    const int64_t rows = stage->tail / (of_all ? plan->share.numbering.wrap[2][2] : 1);
    void *side[2];
    side[!forward] = fields->latest, side[forward] = fields->latest = fs_spare_field(fields);
    job.stage[i] = product_of(stage, plan->single, forward, rows * terms, side);
  }
  return job;
}

fs_box_transform fs_transform_planes(const fs_convolution *convolution, bool forward, int terms,
                                     fs_box_fields *fields) {
  return transform_digits(&convolution->transforms, true, forward, terms, fields);
}

void fs_transform_own_waves(const fs_convolution *convolution, fs_box_fields *fields, fs_box_sum *sum) {
  const int terms = fs_row_width(sum->passes.order, sum->passes.single);
  sum->forward = transform_digits(&convolution->transforms, false, true, terms, fields);
  sum->passes.spectrum = fields->latest;
  sum->backward = transform_digits(&convolution->transforms, false, false, terms, fields);
  sum->passes.locals = fields->latest;
}
