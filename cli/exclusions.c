#include "exclusions.h"

#include "console.h"
#include "io/formats.h"
#include <math.h>
#include <stdlib.h>

static int64_t smallest_frame(const frame_list *frames) {
  int64_t count = frames->frame[0].count;
  for (int64_t k = 1; k < frames->count; k++)
    if (frames->frame[k].count < count) count = frames->frame[k].count;
  return count;
}

static bool to_indices(const char *path, const rows *pairs, int64_t particles, int64_t (*indices)[2]) {
  for (int64_t k = 0; k < pairs->count; k++)
    for (int side = 0; side < 2; side++) {
      const double *pair = pairs->row[k], index = pair[side];
      if (index != floor(index) || index < 0 || index >= (double)particles)
        return FAIL("%s: the pair (%.15g, %.15g) is not among %lld particles; indices are whole numbers and "
                    "count from 0",
                    path, pair[0], pair[1], (long long)particles);
      indices[k][side] = (int64_t)index;
    }
  return true;
}

static bool exclude(const char *path, const rows *pairs, const rows *sources, solver *fast) {
  int64_t(*indices)[2] = calloc((size_t)pairs->count + 1, sizeof *indices);
  if (!indices) return FAIL("out of memory");
  const farsum_input first = {.data = &indices[0][0], .type = FARSUM_INT64, .stride = sizeof *indices};
  const farsum_input second = {.data = &indices[0][1], .type = FARSUM_INT64, .stride = sizeof *indices};
  const farsum_input scales = {.data = &pairs->row[0][PAIR_SCALE], .stride = sizeof *pairs->row};
  bool ok = to_indices(path, pairs, smallest_frame(&sources->frames), indices) &&
            (farsum_set_exclusions(fast->plan, pairs->count, &first, &second, &scales) == FARSUM_OK ||
             FAIL("%s: %s", path, farsum_message(fast->plan)));
  free(indices);
  return ok;
}

bool load_exclusions(const char *path, const rows *sources, solver *fast) {
  rows pairs = {0};
  bool ok = read_pairs(path, &pairs) && exclude(path, &pairs, sources, fast);
  rows_free(&pairs);
  return ok;
}
