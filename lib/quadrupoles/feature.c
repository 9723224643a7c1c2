#include "quadrupoles/feature.h"

#include "exclusions/feature.h"
#include "quadrupoles/steps.h"
#include "sum/columns.h"
#include "sum/exact.h"

/* Pairs up to which Ewald's sum on the host is the last resort: a minute or so. */
#define LAST_RESORT 1e8

/* The places come first. */
static size_t lay_out(void *base, int32_t places, size_t extra_bytes, void **extra,
                      fs_placed_higher *placed) {
  fs_layout layout = {base, 0};
  placed->placed = fs_take(&layout, places * sizeof *placed->placed);
  *extra = fs_take(&layout, extra_bytes);
  return layout.used;
}

farsum_status fs_room_for_higher(const fs_engine *engine, fs_higher_slots given, int32_t places,
                                 size_t extra_bytes, void **extra, fs_placed_higher *placed) {
  const fs_higher *higher = engine->higher;
  *placed = (fs_placed_higher){.column = {given.source, given.count, {higher->factor[0], higher->factor[1]}},
                               .degree = fs_degree_of_higher(higher)};
  FS_TRY(fs_reserve(fs_arena_of(engine), higher->room, lay_out(NULL, places, extra_bytes, extra, placed)));
  (void)lay_out(higher->room->data, places, extra_bytes, extra, placed);
  return FARSUM_OK;
}

farsum_status fs_pad_higher(const fs_engine *engine, int32_t points, fs_buffer *room,
                            const fs_higher_source **padded) {
  *padded = engine->higher->given;
  if (points == engine->particles) return FARSUM_OK;
  FS_TRY(fs_reserve(fs_arena_of(engine), room, points * sizeof **padded));
  const fs_placed_higher job = {{*padded, (int32_t)engine->particles, {1, 1}}, .placed = room->data};
  *padded = job.placed;
  return FS_RUN_STEP(engine, fs_place_higher, &job, points);
}

const fs_higher_source *fs_higher_in_tree(const fs_engine *engine) {
  return engine->higher && !engine->images ? engine->higher->room->data : NULL;
}

static farsum_status describe(const fs_engine *engine, fs_higher_on_tree *job) {
  const fs_tree *tree = &engine->work->arrays.tree;
  const fs_higher_slots slots = engine->higher->slots;
  void *met = NULL;
  FS_TRY(fs_room_for_higher(engine, slots, tree->sources, slots.entries, &met, &job->higher));
  job->arrays = engine->work->arrays, job->count = tree->targets;
  job->higher.index = tree->source_index, job->higher.partners = engine->kin.partners, job->higher.met = met;
  return FARSUM_OK;
}

static farsum_status place(fs_engine *engine, fs_round *round) {
  (void)round;
  fs_higher_on_tree job;
  FS_TRY(describe(engine, &job));
  return FS_RUN_STEP(engine, fs_place_higher, &job.higher, engine->sources);
}

/* A sum with a feature and dipoles has its multipoles in double. */
static farsum_status expand(fs_engine *engine, fs_round *round) {
  fs_higher_on_tree job = {.order = round->order};
  FS_TRY(describe(engine, &job));
  fs_begin_phase(engine, FARSUM_REPORT_P2M_SECONDS);
  FS_TRY(FS_RUN_STEP(
      engine, fs_expand_higher_leaf, &job,
      fs_items_for_teams(engine, (int64_t)8 * job.arrays.tree.groups * (job.order + 1), FS_HIGHER_TEAM)));
  fs_begin_phase(engine, FARSUM_REPORT_M2M_SECONDS);
  return engine->backend->upward(engine->work, false);
}

static farsum_status sum_pairs(fs_engine *engine, const fs_round *direct) {
  fs_higher_on_tree job = {.direct = direct != NULL, .listed = direct ? direct->listed : NULL};
  FS_TRY(describe(engine, &job));
  if (job.listed) job.count = direct->count;
  fs_begin_phase(engine, FARSUM_REPORT_P2P_SECONDS);
  FS_TRY(FS_RUN_KERNEL(engine, fs_sum_higher, &job));
  return fs_unless_cancelled(engine);
}

static farsum_status after_near(fs_engine *engine, fs_round *round) {
  (void)round;
  return sum_pairs(engine, NULL);
}

static farsum_status after_direct(fs_engine *engine, fs_round *round) { return sum_pairs(engine, round); }

static const fs_feature on_tree = {.hook = {[FS_START] = place,
                                            [FS_AFTER_UPWARD] = expand,
                                            [FS_AFTER_SEPARATION] = after_near,
                                            [FS_AFTER_DIRECT] = after_direct}};

/* A cell's images and proxies carry no such sources. Where boxes will not do, the reference sums them. */
static farsum_status add_by_ewald(fs_engine *engine, fs_round *round) {
  fs_verification *room = engine->verification;
  const int64_t rows = engine->rows;
  fs_arrays arrays;
  if ((double)engine->whole.rows * (double)engine->whole.particles > LAST_RESORT)
    return fs_fail(
        &engine->context->error, FARSUM_ERROR_ACCURACY,
        "quadrupoles: boxes cannot serve this cell, as with a set order, leaf_size, method or l2_bound, or "
        "at atoms far from all others, and they are too many to be summed pair by pair");
  fs_begin_phase(engine, FARSUM_REPORT_IMAGE_SECONDS);
  FS_TRY(fs_arrays_on_host(engine, &room->arrays, &arrays));
  FS_TRY(fs_reserve(&engine->context->host, &room->samples, rows * (sizeof(fs_exact) + sizeof(fs_field))));
  FS_TRY(fs_reserve(fs_arena_of(engine), engine->higher->room, rows * sizeof(fs_field)));
  fs_exact *exact = room->samples.data;
  fs_field *field = (fs_field *)(exact + rows);
  for (int64_t row = 0; row < rows; row++) {
    const int32_t place = arrays.rows.place[row];
    exact[row] = (fs_exact){.self = arrays.tree.separate_targets ? -1 : place};
    for (int k = 0; k < 3; k++) exact[row].position[k] = arrays.tree.target[k][place];
  }
  FS_TRY(fs_add_higher_exactly(engine, &arrays, rows, exact));
  FS_TRY(fs_unless_cancelled(engine));
  for (int64_t row = 0; row < rows; row++) {
    field[row] = fs_add_fields(fs_field_of_exact(&exact[row]), fs_field_at(&arrays, arrays.rows.place[row]));
    const fs_squares squares = fs_squares_of(&arrays, false, &field[row]);
    double *largest = round->outcome->sizes.largest;
    for (int k = 0; k < FS_DERIVATIVES; k++) largest[k] = fmax(largest[k], sqrt(squares.of[k]));
  }
  FS_TRY(fs_max_over(engine->context->ranks, round->outcome->sizes.largest, FS_DERIVATIVES));
  FS_TRY(fs_copy(engine, engine->higher->room->data, field, rows * sizeof *field));
  return FS_RUN_STEP(engine, fs_set_row,
                     (&(fs_row_setting){engine->work->arrays, engine->higher->room->data}), rows);
}

static const fs_feature with_images = {.hook = {[FS_FINISH] = add_by_ewald}};

/* On a tree they follow the exclusions, which may set a result anew, and precede the ranks, which send the
 * multipoles. */
void fs_carry_higher(fs_engine *engine, fs_higher *higher) {
  const fs_feature **list = engine->feature;
  const int64_t *offset = engine->host_partners.offset;
  int count = 0;
  for (int i = 0; list[i]; i++)
    if (list[i] != &on_tree && list[i] != &with_images) list[count++] = list[i];
  list[count] = NULL, engine->higher = higher;
  if (!higher) return;
  higher->slots =
      (fs_higher_slots){higher->given, (int32_t)engine->particles, offset ? offset[engine->particles] : 0};
  if (engine->boxes) return;
  const int turn = engine->images ? count : list[0] == &fs_exclusion_feature;
  for (int i = count; i >= turn; i--) list[i + 1] = list[i];
  list[turn] = engine->images ? &with_images : &on_tree;
}
