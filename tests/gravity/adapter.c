/* Gives farsum_rebound.h's inline functions names that test_rebound.py can load. */
#include <farsum_rebound.h>

farsum_plan *attach(struct reb_simulation *sim, double tolerance) {
  return farsum_rebound_attach(sim, tolerance);
}

farsum_status gravity(struct reb_simulation *sim, farsum_plan *plan) {
  return farsum_rebound_gravity(sim, plan);
}
