#include "periodic/images.h"
#include "periodic/steps.h"
#include "ranks/ranks.h"

farsum_status fs_set_far_from_slab(const fs_images *images, const fs_engine *engine) {
  const fs_lattice slab = fs_lattice_in_tree(images, engine);
  const double thickness = fs_length(slab.edge[2]), far = FS_BEYOND_RIPPLES * fs_length(slab.edge[1]);
  if (slab.periodic != 2 || !images->separate_targets || thickness < far) return FARSUM_OK;
  fs_sheet_survey survey = {images->slots, engine->frame, {0}};
  fs_sheet sheet = {.arrays = engine->work->arrays};
  for (int k = 0; k < 3; k++) sheet.normal[k] = survey.normal[k] = slab.edge[2][k] / thickness;
  fs_tally found;
  FS_TRY(FS_RUN_TALLY(engine, fs_survey_sheet, &survey, images->slots.particles, &found));
  FS_TRY(fs_tally_over(engine->context->ranks, &found));
  const double strength = FS_TWO_PI * thickness / fs_lattice_volume(&slab);
  sheet.below = found.least[0] - far, sheet.above = found.most[0] + far;
  sheet.slope = -strength * (found.sum[FS_SHEET_CHARGE] + found.sum[FS_SHEET_CHARGE + 1]);
  sheet.offset = strength * (found.sum[FS_SHEET_MOMENT] + found.sum[FS_SHEET_MOMENT + 1]);
  return FS_RUN_STEP(engine, fs_set_sheet_field, &sheet, engine->targets);
}
