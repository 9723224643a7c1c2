#include "sum/feature.h"

farsum_status fs_run_hooks(fs_engine *engine, fs_stage stage, fs_round *round) {
  for (const fs_feature *const *feature = engine->feature; *feature; feature++)
    if ((*feature)->hook[stage]) FS_TRY((*feature)->hook[stage](engine, round));
  return FARSUM_OK;
}

fs_setting fs_setting_of(const fs_engine *engine) {
  fs_setting setting = {.charged = (int32_t)engine->sources, .owned = -1};
  for (const fs_feature *const *feature = engine->feature; *feature; feature++) {
    setting.erring[(*feature)->error]++;
    if ((*feature)->describe) (*feature)->describe(engine, &setting);
  }
  return setting;
}

fs_pairs fs_pairs_of(const fs_engine *engine) {
  const fs_setting setting = fs_setting_of(engine);
  return (fs_pairs){.arrays = engine->work->arrays,
                    .kin = engine->kin,
                    .ghosts = setting.ghosts,
                    .lattice = setting.lattice,
                    .surely_nearest = setting.lattice.periodic ? fs_surely_nearest(&setting.lattice) : 0,
                    .images_charged = !engine->particles_alone};
}
