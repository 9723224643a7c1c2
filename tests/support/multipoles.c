#include "multipoles.h"

multipoles with_quadrupoles(problem p, double size) {
  generator random = {7};
  const multipoles m = {p, scratch(p.sources * sizeof *m.quadrupole)};
  for (int64_t i = 0; i < 6 * p.sources; i++)
    m.quadrupole[i / 6][i % 6] = size * size * uniform(&random, -1, 1);
  return m;
}

farsum_status sum_multipoles(farsum_plan *plan, const multipoles *m, bool thirds, derivatives *found) {
  job_arrays arrays;
  *found = (derivatives){blank_result_for(&m->p), scratch(rows_of(&m->p) * sizeof *found->third)};
  farsum_job job = job_for(&m->p, &found->field, &arrays);
  const farsum_input quadrupoles = {.data = m->quadrupole};
  const farsum_output third = {.data = found->third};
  job.quadrupoles = m->quadrupole ? &quadrupoles : NULL, job.third = thirds ? &third : NULL;
  return farsum_run(plan, &job);
}

derivatives summed_afresh(options o, const multipoles *m, bool thirds) {
  farsum_plan *plan = new_plan(o);
  derivatives found;
  CHECK_OK(plan, set_points(plan, &m->p));
  CHECK_OK(plan, sum_multipoles(plan, m, thirds, &found));
  return found;
}
