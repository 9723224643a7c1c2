/* Far from a slab, the field is that of uniform sheets: -(2 pi / A) times the sum of q |z - z_j|. Its
 * gradient is the net charge alone, of which the proxies keep only what rounding leaves. These steps sum that
 * exactly, and set the results of separate targets out there. */
#ifndef FS_SHEET_H
#define FS_SHEET_H

#include "periodic/slots.h"
#include "sum/result.h"

/* In longest edges: the ripples have then fallen by exp(-16 pi), far below the floor of doubles. */
#define FS_BEYOND_RIPPLES 8.0

/* In the tree's units. */
typedef struct {
  fs_slots slots;
  fs_frame frame;
  double normal[3];
} fs_sheet_survey;

/* Each has two sums. The bounds are those of the heights. */
enum { FS_SHEET_CHARGE = 0, FS_SHEET_MOMENT = 2 };

/* For values of a few units. The first parts add up without rounding, and the second are small. */
FS_SHARED void fs_add_in_parts(double sum[2], double value) {
  const double coarse = rint(value * 0x1p18) * 0x1p-18;
  sum[0] += coarse, sum[1] += value - coarse;
}

FS_SHARED void fs_survey_sheet(const fs_sheet_survey *job, int64_t particle, fs_tally *tally) {
  const fs_slots *slots = &job->slots;
  double at[3], dipole[3];
  for (int k = 0; k < 3; k++) {
    at[k] = fs_to_frame(&job->frame, slots->wrapped[k][particle], k);
    dipole[k] = slots->dipole[0] ? slots->dipole[k][particle] : 0;
  }
  const double charge = slots->charge[particle], height = fs_dot(job->normal, at),
               moment = fma(charge, height, 0.0);
  fs_add_in_parts(&tally->sum[FS_SHEET_CHARGE], charge);
  fs_add_in_parts(&tally->sum[FS_SHEET_MOMENT], moment);
  fs_add_in_parts(&tally->sum[FS_SHEET_MOMENT], fs_dot(job->normal, dipole));
  tally->sum[FS_SHEET_MOMENT + 1] += fma(charge, height, -moment);
  fs_tally_bounds(tally, 0, height);
}

typedef struct {
  fs_arrays arrays;
  double normal[3];
  double below, above;  /* the heights from which it holds */
  double slope, offset; /* of the potential above. That below is its negative. */
} fs_sheet;

FS_SHARED void fs_set_sheet_field(const fs_sheet *sheet, int64_t target) {
  const fs_tree *tree = &sheet->arrays.tree;
  const double at[3] = {tree->target[0][target], tree->target[1][target], tree->target[2][target]};
  const double height = fs_dot(sheet->normal, at), side = height < sheet->below ? -1 : 1;
  if (height >= sheet->below && height <= sheet->above) return;
  fs_field field = fs_no_field();
  field.potential = side * (sheet->slope * height + sheet->offset);
  for (int k = 0; k < 3; k++) field.gradient[k] = side * sheet->slope * sheet->normal[k];
  fs_set_result(&sheet->arrays, (int32_t)target, &field);
}

#endif
