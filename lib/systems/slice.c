/* One system of a batch by itself: for a plan of its own, and for verification. */
#include <stdlib.h>

#include "driver/verify.h"
#include "sum/feature.h"
#include "systems/systems.h"

static int compare_indices(const void *a, const void *b) { return *(const int32_t *)a - *(const int32_t *)b; }

/* The host's table of partners has the caller's indices, which rise within a system. */
static farsum_status slice_exclusions(const fs_engine *engine, const fs_system *system) {
  fs_systems *systems = engine->systems;
  fs_arena *host = &engine->context->host;
  const fs_partners *partners = &engine->host_partners;
  FS_TRY(fs_reserve(host, &systems->sliced, system->count * sizeof(int32_t)));
  int32_t *source = systems->sliced.data;
  FS_TRY(fs_copy(engine, source, systems->job.sorted.source + system->first, system->count * sizeof *source));
  int64_t count = 0;
  for (int32_t i = 0; i < system->count; i++)
    count += partners->offset[source[i] + 1] - partners->offset[source[i]];
  FS_TRY(fs_reserve(host, &systems->staged, count / 2 * sizeof(fs_excluded_pair)));
  fs_excluded_pair *const first = systems->staged.data, *next = first;
  for (int32_t i = 0; i < system->count; i++)
    for (int64_t entry = partners->offset[source[i]]; entry < partners->offset[source[i] + 1]; entry++) {
      const int32_t *other =
          bsearch(&partners->partner[entry], source + i, system->count - i, sizeof *source, compare_indices);
      if (other) *next++ = (fs_excluded_pair){i, (int32_t)(other - source), partners->scale[entry]};
    }
  fs_view column[3] = {{.component = {(char *)&first->first}, .single = true},
                       {.component = {(char *)&first->second}, .single = true},
                       {.component = {(char *)&first->scale}}};
  for (int k = 0; k < 3; k++) column[k].stride = sizeof *first, column[k].count = next - first;
  return fs_take_exclusions(&systems->own_exclusions, host, column, &column[2]);
}

static farsum_status slice_rows(const fs_engine *engine, const fs_system *system, fs_rows *rows) {
  fs_systems *systems = engine->systems;
  const int32_t *copies = engine->work->arrays.rows.copies;
  const size_t bytes = system->count * sizeof(int32_t);
  FS_TRY(fs_reserve(&engine->context->host, &systems->sliced, bytes));
  FS_TRY(fs_reserve(fs_arena_of(engine), &systems->taken, bytes));
  int32_t *taken = systems->sliced.data;
  if (copies) FS_TRY(fs_copy(engine, taken, copies + system->first, bytes));
  *rows = (fs_rows){.place = systems->taken.data};
  for (int32_t i = 0; i < system->count; i++)
    if (!copies || taken[i]) taken[rows->count++] = i;
  return fs_copy(engine, systems->taken.data, taken, rows->count * sizeof *taken);
}

farsum_status fs_slice_system(const fs_engine *engine, int32_t number, fs_slice *slice) {
  const fs_system *system = &engine->systems->system[number];
  const int32_t first = system->first;
  fs_arrays *arrays = &slice->arrays;
  *arrays = engine->work->arrays;
  arrays->tree.sources = arrays->tree.targets = system->count;
  for (int k = 0; k < 3; k++) {
    arrays->tree.target[k] = arrays->tree.source[k] += first;
    if (arrays->dipole[k]) arrays->dipole[k] += first;
  }
  if (arrays->softening.source) arrays->softening.target = arrays->softening.source += first;
  if (arrays->hessians) arrays->hessians += first;
  arrays->charge += first, arrays->results = (fs_result_double *)arrays->results + first;
  slice->exclusions = engine->excludes ? &engine->systems->own_exclusions : NULL;
  if (engine->excludes) FS_TRY(slice_exclusions(engine, system));
  return slice_rows(engine, system, &arrays->rows);
}

typedef struct {
  fs_engine engine;
  const fs_lattice *lattice;
} sliced_engine;

static void describe(const fs_engine *engine, fs_setting *setting) {
  setting->lattice = *((const sliced_engine *)engine)->lattice;
}

/* For the time of this, the back end holds nothing but the one system. */
static farsum_status verify_system(fs_engine *engine, const fs_request *request, int32_t number,
                                   double error[FS_DERIVATIVES], double *miss) {
  static const fs_feature its_cell = {.describe = describe};
  fs_systems *systems = engine->systems;
  const fs_arrays whole = engine->work->arrays;
  sliced_engine sliced = {*engine, fs_given_lattice(&systems->given, number)};
  fs_engine *one = &sliced.engine;
  fs_slice slice;
  FS_TRY(fs_slice_system(engine, number, &slice));
  one->sources = one->targets = one->particles = slice.arrays.tree.sources;
  one->rows = one->whole.rows = slice.arrays.rows.count;
  one->kin = (fs_kinship){0}, one->feature[0] = &its_cell, one->feature[1] = NULL;
  if (slice.exclusions) {
    FS_TRY(fs_tabulate_exclusions(&systems->own_exclusions, &engine->context->host, one->sources));
    (void)fs_lay_out_partners(slice.exclusions, slice.exclusions->table.data, &one->host_partners);
  }
  engine->work->arrays = slice.arrays;
  const farsum_status status = fs_verify(one, request, error, miss);
  engine->work->arrays = whole;
  return status;
}

farsum_status fs_verify_systems(fs_engine *engine, const fs_request *request, fs_outcome *outcome) {
  fs_systems *systems = engine->systems;
  for (int32_t number = 0; request->samples && number < systems->given.count; number++) {
    double error[FS_DERIVATIVES] = {NAN, NAN, NAN}, miss = 0;
    if (systems->outcome[number].way >= FS_NO_ROWS) continue;
    FS_TRY(verify_system(engine, request, number, error, &miss));
    if (miss > 1) systems->outcome[number].way = FS_SERIAL, outcome->recomputed = 1;
    for (int k = 0; miss <= 1 && k < FS_DERIVATIVES; k++)
      outcome->measured_error[k] = fmax(outcome->measured_error[k], error[k]);
  }
  return FARSUM_OK;
}
