/* The suites of a lone plan. */
#include "support/runner.h"

#define KERNEL_SUITES(X)                                                                                     \
  X(reference) X(laws) X(passes) X(far_field) X(orders) X(methods) X(arrays) X(reuse) X(steady)
#define ACCURACY_SUITES(X)                                                                                   \
  X(shapes) X(targets) X(property) X(structures) X(dominant) X(clumps) X(frozen) X(verify) X(economy)
#define JOB_SUITES(X)                                                                                        \
  X(potential_alone)                                                                                         \
  X(dipoles)                                                                                                 \
  X(hessian)                                                                                                 \
  X(vectors) X(job_layouts) X(active) X(softening) X(soft_far) X(soft_mesh) X(gaussians) X(energy) X(l2_bound)
#define ELECTROSTATICS_SUITES(X)                                                                             \
  X(ewald) X(periodic) X(boxes) X(folded) X(periodic_jobs) X(exclusions) X(virial) X(bad_cells)
#define MOLECULE_SUITES(X) X(lennard_jones) X(split) X(quadrupoles) X(polarization)
#define SAFETY_SUITES(X)                                                                                     \
  X(bad_options)                                                                                             \
  X(bad_arrays) X(bad_jobs) X(range) X(faults) X(fallback) X(refit) X(repeatable) X(environment) X(progress)
#define COMMON_SUITES(X)                                                                                     \
  KERNEL_SUITES(X)                                                                                           \
  ACCURACY_SUITES(X) JOB_SUITES(X) ELECTROSTATICS_SUITES(X) X(batches) MOLECULE_SUITES(X) SAFETY_SUITES(X)

#ifdef HAVE_CUDA
#define SUITES(X) COMMON_SUITES(X) X(device)
#else
#define SUITES(X) COMMON_SUITES(X)
#endif

SUITES(DECLARE_SUITE)

int main(int argc, char **argv) {
  static const test_suite suites[] = {SUITES(LIST_SUITE){0}};
  return run_suites(argc, argv, suites, true);
}
