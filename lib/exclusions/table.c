#include "exclusions/table.h"

#include <stdlib.h>
#include <string.h>

static int compare_pairs(const void *left, const void *right) {
  const fs_excluded_pair *a = left, *b = right;
  return a->first != b->first ? a->first - b->first : a->second - b->second;
}

farsum_status fs_read_pair(fs_error *error, const char *name, const fs_view indices[2], int64_t k,
                           int64_t end_of_indices, int64_t index[2]) {
  const int64_t i = fs_view_index(&indices[0], k), j = fs_view_index(&indices[1], k);
  index[0] = FS_MIN(i, j), index[1] = FS_MAX(i, j);
  if (index[0] >= 0 && index[1] < end_of_indices && i != j) return FARSUM_OK;
  return fs_fail(error, FARSUM_ERROR_VALUE, "%s: pair %lld, (%lld, %lld), %s", name, (long long)k,
                 (long long)i, (long long)j,
                 i == j ? "names one particle twice" : "has an index out of range");
}

farsum_status fs_read_exclusion(fs_error *error, const fs_view indices[2], const fs_view *scales, int64_t k,
                                int64_t end_of_indices, int64_t index[2], double *scale) {
  *scale = scales->component[0] ? fs_view_read(scales, k, 0) : 0;
  FS_TRY(fs_read_pair(error, "exclusions", indices, k, end_of_indices, index));
  if (isfinite(*scale)) return FARSUM_OK;
  return fs_fail(error, FARSUM_ERROR_NOT_FINITE, "exclusions: the scale of pair %lld is not finite",
                 (long long)k);
}

farsum_status fs_refuse_clash(fs_error *error, int64_t i, int64_t j, double scale, double other_scale) {
  return fs_fail(error, FARSUM_ERROR_VALUE, "exclusions: the pair (%lld, %lld) has two scales, %g and %g",
                 (long long)FS_MIN(i, j), (long long)FS_MAX(i, j), scale, other_scale);
}

farsum_status fs_refuse_second_well(fs_error *error, int64_t i, int64_t j) {
  return fs_fail(error, FARSUM_ERROR_VALUE, "exceptions: the pair (%lld, %lld) has two sets of parameters",
                 (long long)FS_MIN(i, j), (long long)FS_MAX(i, j));
}

farsum_status fs_take_exclusions(fs_exclusions *exclusions, fs_arena *host, const fs_view indices[2],
                                 const fs_view *scales) {
  const int64_t given = indices->count;
  fs_buffer *room = &exclusions->pairs[!exclusions->current];
  FS_TRY(fs_reserve(host, room, (size_t)given * sizeof(fs_excluded_pair)));
  fs_excluded_pair *pair = room->data;
  for (int64_t k = 0; k < given; k++) {
    int64_t index[2];
    FS_TRY(fs_read_exclusion(host->error, indices, scales, k, FARSUM_MAX_COUNT, index, &pair[k].scale));
    pair[k].first = (int32_t)index[0], pair[k].second = (int32_t)index[1];
  }
  qsort(pair, (size_t)given, sizeof *pair, compare_pairs);
  int64_t count = 0;
  int32_t highest = -1;
  for (int64_t k = 0; k < given; k++) {
    const bool repeated = count && !compare_pairs(&pair[k], &pair[count - 1]);
    if (repeated && pair[k].scale != pair[count - 1].scale)
      return fs_refuse_clash(host->error, pair[k].first, pair[k].second, pair[count - 1].scale,
                             pair[k].scale);
    highest = FS_MAX(highest, pair[k].second);
    if (!repeated) pair[count++] = pair[k];
  }
  exclusions->current = !exclusions->current;
  exclusions->count = count, exclusions->highest = highest, exclusions->tabled = 0;
  return FARSUM_OK;
}

static size_t lay_out(int64_t particles, int64_t pairs, void *base, int64_t **offset, int32_t **partner,
                      double **scale) {
  fs_layout layout = {base, 0};
  *offset = fs_take(&layout, (size_t)(particles + 2) * sizeof **offset);
  *partner = fs_take(&layout, 2 * (size_t)pairs * sizeof **partner);
  *scale = fs_take(&layout, 2 * (size_t)pairs * sizeof **scale);
  return layout.used;
}

size_t fs_lay_out_partners(const fs_exclusions *exclusions, void *base, fs_partners *partners) {
  int64_t *offset = NULL;
  int32_t *partner = NULL;
  double *scale = NULL;
  const size_t bytes = lay_out(exclusions->tabled, exclusions->count, base, &offset, &partner, &scale);
  *partners = (fs_partners){offset, partner, scale, exclusions->most_partners, NULL};
  return bytes;
}

farsum_status fs_tabulate_exclusions(fs_exclusions *exclusions, fs_arena *host, int64_t particles) {
  if (exclusions->tabled == particles) return FARSUM_OK;
  int64_t *offset = NULL;
  int32_t *partner = NULL;
  double *scale = NULL;
  exclusions->tabled = 0;
  FS_TRY(fs_reserve(host, &exclusions->table,
                    lay_out(particles, exclusions->count, NULL, &offset, &partner, &scale)));
  (void)lay_out(particles, exclusions->count, exclusions->table.data, &offset, &partner, &scale);

  /* A counting sort, in which offset[i + 1] runs from the start of particle i to its end. */
  const fs_excluded_pair *pair = exclusions->pairs[exclusions->current].data;
  memset(offset, 0, (size_t)(particles + 2) * sizeof *offset);
  for (int64_t k = 0; k < exclusions->count; k++) offset[pair[k].first + 2]++, offset[pair[k].second + 2]++;
  exclusions->most_partners = 0;
  for (int64_t i = 2; i < particles + 2; i++) {
    exclusions->most_partners = (int32_t)FS_MAX(exclusions->most_partners, offset[i]);
    offset[i] += offset[i - 1];
  }
  for (int64_t k = 0; k < exclusions->count; k++) {
    const int64_t up = offset[pair[k].first + 1]++, down = offset[pair[k].second + 1]++;
    partner[up] = pair[k].second, partner[down] = pair[k].first;
    scale[up] = scale[down] = pair[k].scale;
  }
  exclusions->tabled = particles;
  exclusions->version++;
  return FARSUM_OK;
}
