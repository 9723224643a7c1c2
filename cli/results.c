#include "results.h"

rows results_points(const results *all, int64_t index) {
  return rows_of_frame(all->points, all->given->targets ? 0 : index);
}

rows results_field(const results *all, int64_t index) {
  int64_t count = results_points(all, index).count;
  int64_t first = all->given->targets ? index * count : all->frames->frame[index].first;
  return (rows){.row = all->field->row + first, .count = count};
}
