#include "api/outputs.h"

#include <string.h>

#include "api/units.h"
#include "api/virial.h"
#include "sum/port.h"

farsum_status fs_sum_energy(farsum_plan *plan, double *energy) {
  double sum = 0;
  FS_TRY(fs_twice_energy(&plan->engine, &sum));
  return energy ? fs_convert_energy(plan, "energy", 0.5 * sum, energy) : FARSUM_OK;
}

static farsum_status convert_virial(farsum_plan *plan, const fs_hessian *derivative, double virial[9]) {
  double converted[6];
  for (int i = 0; i < 6; i++) FS_TRY(fs_convert_energy(plan, "virial", -derivative->entry[i], &converted[i]));
  for (int i = 0; i < 9; i++) virial[i] = converted[fs_hessian_entry(i / 3, i % 3)];
  return FARSUM_OK;
}

static bool writes_to_device(const fs_checked_job *job) {
  bool any = false;
  for (int k = 0; k < FS_OUTPUTS; k++) any |= job->output[k].first.on_device;
  for (int part = 0; part < FS_HESSIAN_PARTS; part++) any |= job->hessian[part].first.on_device;
  return any;
}

farsum_status fs_store_vector(farsum_plan *plan, const fs_checked_job *job, int64_t vector,
                              const double largest[FS_DERIVATIVES], const fs_hessian *by_strain) {
  static const int entries[FS_HESSIAN_PARTS][3] = {{0, 1, 2}, {3, 4, 5}, {0, 3, 4}, {3, 1, 5}, {4, 5, 2}};
  fs_engine *engine = &plan->engine;
  fs_view outputs[FS_OUTPUTS];
  double factor[FS_OUTPUTS], hessian_factor[FS_HESSIAN_PARTS];
  for (int k = 0; k < FS_OUTPUTS; k++) {
    outputs[k] = fs_vector_at(&job->output[k], vector);
    FS_TRY(fs_output_factor(plan, &outputs[k], k, largest[k], &factor[k]));
  }
  for (int part = 0; part < FS_HESSIAN_PARTS; part++)
    FS_TRY(fs_output_factor(plan, &job->hessian[part].first, FS_HESSIAN, largest[FS_HESSIAN],
                            &hessian_factor[part]));
  fs_begin_phase(engine, FARSUM_REPORT_STORE_SECONDS);
  plan->result_prefactor = plan->prefactor;
  FS_TRY(engine->port->collect(engine));
  double energy = 0, virial[9];
  if (job->wants_energies) FS_TRY(fs_sum_energy(plan, job->energies ? &energy : NULL));
  if (job->virials) FS_TRY(convert_virial(plan, by_strain, virial));
  FS_TRY(engine->port->prepare_stores(engine, writes_to_device(job) ? job->rows : 0));
  plan->fallback.vectors_begun = vector + 1;
  if (job->energies) job->energies[vector] = energy;
  if (job->virials) memcpy(job->virials + 9 * vector, virial, sizeof virial);
  FS_TRY(engine->port->store(engine, outputs, factor));
  for (int part = 0; part < FS_HESSIAN_PARTS; part++) {
    const fs_view three = fs_vector_at(&job->hessian[part], vector);
    if (three.component[0])
      FS_TRY(engine->port->store_hessian(engine, &three, entries[part], hessian_factor[part]));
  }
  plan->fallback.vectors_written = vector + 1;
  return FARSUM_OK;
}
