#include "api/outputs.h"

#include <string.h>

#include "api/forces.h"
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

static bool writes_to_host(const fs_storing part[1 + FS_HESSIAN_PARTS]) {
  bool any = false;
  for (int i = 0; i <= FS_HESSIAN_PARTS; i++)
    for (int k = 0; k < FS_OUTPUTS; k++)
      any |= part[i].output[k].component[0] && !part[i].output[k].on_device;
  return any;
}

void fs_store_totals(farsum_plan *plan, const fs_checked_job *job, int64_t vector, const fs_totals *totals) {
  double energy = totals->energy[0];
  for (int term = 1; term < FARSUM_TERMS; term++) energy += totals->energy[term];
  plan->fallback.vectors_begun = vector + 1;
  if (job->energies) job->energies[vector] = energy;
  if (job->energy_terms)
    memcpy(job->energy_terms + FARSUM_TERMS * vector, totals->energy, sizeof totals->energy);
  if (job->virials) memcpy(job->virials + 9 * vector, totals->virial, sizeof totals->virial);
}

farsum_status fs_store_fast_part(farsum_plan *plan, const fs_checked_job *job, int64_t vector) {
  fs_totals totals = {0};
  fs_force_job forces;
  FS_TRY(fs_agree(plan->context.ranks, fs_prepare_forces(plan, job, vector, &forces, &totals)));
  fs_store_totals(plan, job, vector, &totals);
  FS_TRY(fs_store_forces(plan, job, vector, &forces, NULL));
  plan->fallback.vectors_written = vector + 1;
  return FARSUM_OK;
}

farsum_status fs_store_vector(farsum_plan *plan, const fs_checked_job *job, int64_t vector,
                              const double largest[FS_DERIVATIVES], const fs_hessian *by_strain) {
  fs_engine *engine = &plan->engine;
  fs_storing part[1 + FS_HESSIAN_PARTS] = {0};
  for (int k = 0; k < FS_OUTPUTS; k++) {
    part->output[k] = fs_vector_at(&job->output[k], vector);
    FS_TRY(fs_output_factor(plan, &part->output[k], k, largest[k], &part->factor[k]));
  }
  for (int i = 0; i < FS_HESSIAN_PARTS; i++) {
    fs_storing *three = &part[1 + i];
    three->output[FS_GRADIENT] = fs_vector_at(&job->hessian[i], vector), three->of_hessian = true;
    memcpy(three->entry, fs_hessian_part(i), sizeof three->entry);
    FS_TRY(fs_output_factor(plan, &three->output[FS_GRADIENT], FS_HESSIAN, largest[FS_HESSIAN],
                            &three->factor[FS_GRADIENT]));
  }
  fs_begin_phase(engine, FARSUM_REPORT_STORE_SECONDS);
  plan->result_prefactor = plan->prefactor;
  if (engine->port->collect) FS_TRY(engine->port->collect(engine));
  fs_totals totals = {0};
  fs_force_job forces;
  double factor[FS_DERIVATIVES];
  for (int k = 0; k < FS_DERIVATIVES; k++) {
    factor[k] = largest[k] == 0 ? 0 : fs_factor_of_output(plan, k);
    totals.largest[k] = fabs(factor[k]) * largest[k];
  }
  if (job->wants_energies)
    FS_TRY(fs_sum_energy(plan, job->energies || job->energy_terms ? &totals.energy[FARSUM_TERM_ELECTROSTATIC]
                                                                  : NULL));
  if (job->virials) FS_TRY(convert_virial(plan, by_strain, totals.virial));
  FS_TRY(fs_prepare_forces(plan, job, vector, &forces, &totals));
  if (engine->port->prepare_stores) FS_TRY(engine->port->prepare_stores(engine, writes_to_host(part)));
  fs_store_totals(plan, job, vector, &totals);
  FS_TRY(fs_store_forces(plan, job, vector, &forces, factor));
  for (int i = 0; job->part == FARSUM_PART_ALL && i <= FS_HESSIAN_PARTS; i++)
    if (part[i].output[FS_POTENTIAL].component[0] || part[i].output[FS_GRADIENT].component[0])
      FS_TRY(engine->port->store(engine, part[i]));
  plan->fallback.vectors_written = vector + 1;
  return FARSUM_OK;
}
