#include "boxes/convolution.h"

#include <string.h>

#include "boxes/steps.h"

enum { TABLE_STAGES = 3 };

/* What an offset costs with its transforms; and in sides, the cutoff from which those cost more than aliases.
 */
#define OFFSET_OVER_ALIAS 8.0
#define WIDEST_CUTOFF 7.9

static size_t complex_bytes(bool single) { return single ? 2 * sizeof(float) : 2 * sizeof(double); }

/* Only the highest digit is halved, so the waves that are kept come first. */
static int32_t wanted_waves(const fs_numbering *numbering, int axis, int32_t before) {
  const int32_t count = numbering->wrap[axis][axis], low = numbering->low[axis];
  return before > 1 ? count : (count / low / 2 + 1) * low;
}

int32_t fs_waves_of(const fs_numbering *numbering) {
  int32_t waves = 1;
  for (int a = 0; a < 3; a++) waves *= wanted_waves(numbering, a, waves);
  return waves;
}

static bool is_skewed(const fs_numbering *numbering, int axis) {
  return (axis > 0 && numbering->wrap[axis][0]) || (axis > 1 && numbering->wrap[axis][1]);
}

static void plan_stages(const fs_table_job *table, fs_transforms *plan) {
  const fs_numbering *numbering = &table->numbering;
  *plan = (fs_transforms){.numbering = *numbering, .single = table->single};
  for (int32_t digit = 0, outer = 1; digit < FS_MOST_DIGITS; digit++) {
    const int32_t a = digit / 2, low = numbering->low[a],
                  radix = digit % 2 ? low : numbering->wrap[a][a] / low;
    if (radix == 1 && (digit || numbering->boxes > 1)) continue; /* one stage at least keeps the multipoles */
    plan->stage[plan->stages++] =
        (fs_stage_plan){.axis = a,
                        .step = digit % 2 ? 1 : low,
                        .spaces = radix,
                        .radix = radix,
                        .waves = radix,
                        .outer = outer,
                        .tail = numbering->boxes / outer / radix,
                        .matrices = digit % 2 || is_skewed(numbering, a) ? outer : 1};
    outer *= radix;
  }
  for (int32_t a = 0, outer = 1, tail = numbering->boxes; a < TABLE_STAGES; a++) {
    const int32_t waves = wanted_waves(numbering, a, outer);
    tail /= numbering->wrap[a][a];
    plan->stage[plan->stages++] = (fs_stage_plan){.axis = a,
                                                  .first = -table->reach[a],
                                                  .step = 1,
                                                  .spaces = 2 * table->reach[a] + 1,
                                                  .radix = numbering->wrap[a][a],
                                                  .waves = waves,
                                                  .outer = outer,
                                                  .tail = tail,
                                                  .matrices = is_skewed(numbering, a) ? outer : 1};
    outer *= waves;
  }
}

static size_t lay_out_transforms(fs_convolution *convolution) {
  fs_transforms *plan = &convolution->transforms;
  fs_layout layout = {convolution->transform_room.data, 0};
  const size_t number = complex_bytes(plan->single);
  plan->root = fs_take(&layout, plan->numbering.boxes * sizeof *plan->root);
  plan->phases = fs_take(&layout, plan->numbering.boxes * sizeof *plan->phases);
  plan->opposite = fs_take(&layout, plan->numbering.boxes * sizeof *plan->opposite);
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

static farsum_status make_transforms(fs_convolution *convolution, const fs_engine *engine) {
  fs_transforms *plan = &convolution->transforms;
  plan_stages(&convolution->table, plan);
  FS_TRY(fs_reserve(fs_arena_of(engine), &convolution->transform_room, lay_out_transforms(convolution)));
  (void)lay_out_transforms(convolution);
  int64_t lines = 0;
  for (int i = 0; i < plan->stages; i++) lines += fs_lines_of(&plan->stage[i]);
  FS_TRY(FS_RUN_STEP(engine, fs_list_wave, plan, plan->numbering.boxes));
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
static int64_t table_width(const fs_table_job *table, int stage) {
  int64_t width = fs_row_width(table->degree, table->single);
  for (int a = stage + 1; a < TABLE_STAGES; a++) width *= 2 * table->reach[a] + 1;
  return width;
}

static const fs_stage_plan *table_stages(const fs_convolution *convolution) {
  return convolution->transforms.stage + convolution->transforms.stages - TABLE_STAGES;
}

static fs_table_work table_work(const fs_convolution *convolution, void *at_waves, bool forward) {
  const fs_table_job *table = &convolution->table;
  void *const arrays[] = {table->at_offsets, convolution->between[0], convolution->between[1], at_waves};
  fs_table_work work = {*table,
                        {.stages = TABLE_STAGES, .terms = fs_row_width(table->degree, table->single)}};
  work.job.at_waves = at_waves;
  for (int a = 0; a < TABLE_STAGES; a++)
    work.transform.stage[forward ? a : TABLE_STAGES - 1 - a] =
        product_of(table_stages(convolution) + a, table->single, forward, table_width(table, a), arrays + a);
  return work;
}

static size_t lay_out_table(fs_convolution *convolution) {
  fs_table_job *table = &convolution->table;
  fs_layout layout = {convolution->table_room.data, 0};
  const size_t number = complex_bytes(table->single);
  table->strain = fs_take(&layout, ((size_t)table->offsets + table->waves) * sizeof *table->strain);
  table->aliases = fs_take(&layout, table->waves * sizeof *table->aliases);
  table->alias = fs_take(&layout, (size_t)table->waves * table->most_aliases * sizeof *table->alias);
  void **const after[] = {&convolution->between[0], &convolution->between[1], &table->at_waves};
  table->at_offsets = fs_take(&layout, number * table->offsets * fs_row_width(table->degree, table->single));
  for (int a = 0; a < TABLE_STAGES; a++) {
    const fs_stage_plan *stage = table_stages(convolution) + a;
    *after[a] = fs_take(&layout, number * stage->outer * stage->waves * table_width(table, a));
  }
  return layout.used;
}

fs_box_shape fs_tabulated_shape(const fs_box_shape *shape, double exponent) {
  return fs_rounded_shape(shape, fmax(exp(-exponent) / 8, 0x1p-52));
}

double fs_table_cutoff(double exponent, double near_square) {
  return fmax(2.6 + exponent / 7, sqrt(near_square) + 1);
}

/* Both parts end at exp(-exponent). A wider cutoff means more offsets, and fewer aliases for each wave. */
static fs_table_job table_for(const fs_box_sum *sum, fs_box_choice choice, double vacuum) {
  const int32_t waves = fs_waves_of(&sum->passes.numbering);
  const double balanced =
      fmin(pow(waves / OFFSET_OVER_ALIAS, 1.0 / 6) * sqrt(2 * choice.exponent / FS_TWO_PI), WIDEST_CUTOFF);
  fs_table_job table = {.numbering = sum->passes.numbering,
                        .shape = fs_tabulated_shape(&sum->passes.shape, choice.exponent),
                        .near = sum->near,
                        .cutoff = fmin(fmax(fs_table_cutoff(choice.exponent, sum->near.square), balanced),
                                       vacuum > 0 ? vacuum : INFINITY),
                        .most_aliases = 1,
                        .degree = 2 * choice.order,
                        .offsets = 1,
                        .waves = waves,
                        .single = choice.single};
  table.split =
      (fs_split){.alpha = sqrt(choice.exponent) / table.cutoff, .volume = fs_box_volume(&table.shape)};
  table.wave_cutoff = 2 * choice.exponent / table.cutoff;
  const double height = 1 / fs_length(table.shape.dual[2]);
  if (vacuum > 0) table.split.halfway = height * table.numbering.wrap[2][2] / 2;
  for (int k = 0; vacuum > 0 && k < 3; k++) table.split.normal[k] = height * table.shape.dual[2][k];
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
  return a->single == b->single && !memcmp(&a->numbering, &b->numbering, sizeof a->numbering) &&
         !memcmp(a->reach, b->reach, sizeof a->reach);
}

static bool are_alike(const fs_table_job *a, const fs_table_job *b) {
  bool alike = share_transforms(a, b) && a->degree == b->degree && a->split.alpha == b->split.alpha &&
               a->split.halfway == b->split.halfway && a->cutoff == b->cutoff &&
               fs_are_same_boxes(&a->near, &b->near);
  for (int i = 0; i < 9; i++) alike &= a->shape.edge[i / 3][i % 3] == b->shape.edge[i / 3][i % 3];
  return alike;
}

/* A back end that was dropped has taken its memory with it. */
static farsum_status bring_up_to_date(fs_convolution *convolution, fs_engine *engine,
                                      const fs_table_job *wanted) {
  convolution->has_transforms &=
      convolution->transform_room.data && share_transforms(wanted, &convolution->table);
  convolution->has_table &= convolution->has_transforms && are_alike(wanted, &convolution->table);
  if (convolution->has_table) return FARSUM_OK;
  convolution->table = *wanted;
  if (!convolution->has_transforms) {
    fs_begin_phase(engine, FARSUM_REPORT_OPERATOR_SECONDS);
    FS_TRY(make_transforms(convolution, engine));
  }
  convolution->has_transforms = true;
  FS_TRY(fs_reserve(fs_arena_of(engine), &convolution->table_room, lay_out_table(convolution)));
  (void)lay_out_table(convolution);
  convolution->table.phases = convolution->transforms.phases;
  convolution->making = table_work(convolution, convolution->table.at_waves, true);
  return FARSUM_OK;
}

farsum_status fs_prepare_convolution(fs_convolution *convolution, fs_engine *engine, fs_box_choice choice,
                                     double vacuum, void *const fields[2], fs_box_sum *sum) {
  const fs_table_job wanted = table_for(sum, choice, vacuum);
  FS_TRY(bring_up_to_date(convolution, engine, &wanted));
  fs_box_passes *passes = &sum->passes;
  const fs_transforms *plan = &convolution->transforms;
  const int digits = plan->stages - TABLE_STAGES;
  sum->forward = sum->backward =
      (fs_box_transform){.stages = digits, .terms = fs_row_width(choice.order, choice.single)};
  for (int digit = 0; digit < digits; digit++) {
    const fs_stage_plan *stage = &plan->stage[digit];
    const int64_t width = (int64_t)stage->tail * sum->forward.terms;
    void *side[2] = {fields[digit % 2], fields[1 - digit % 2]};
    sum->backward.stage[digits - 1 - digit] = product_of(stage, choice.single, false, width, side);
    if (!digit) side[0] = passes->multipoles;
    sum->forward.stage[digit] = product_of(stage, choice.single, true, width, side);
  }
  passes->locals = fields[0], passes->spectrum = fields[digits % 2];
  passes->constants = convolution->constants, passes->opposite = plan->opposite;
  passes->waves = wanted.waves, passes->table = convolution->table.at_waves;
  if (passes->correlation) convolution->straining = table_work(convolution, passes->correlation, false);
  sum->table = convolution->has_table ? NULL : &convolution->making;
  sum->strain = passes->correlation ? &convolution->straining : NULL;
  return FARSUM_OK;
}
