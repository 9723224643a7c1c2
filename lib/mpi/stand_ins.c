/* Plummer's law differs from 1 / r at any distance, so the softening pass needs to know of a stub's sources.
 * Its stand-ins are then at Gauss's nodes, with charges that have the same moments as the sources of their
 * length. */
#include "base/parallel.h"
#include "math/legendre.h"
#include "mpi/spread.h"

enum { MOST_NODES = 20 };

/* A target is at least a side away, so by Bernstein's ellipse each node cuts the error by 2 + sqrt(5). */
#define GAIN_OF_NODE 4.23

int fs_stand_in_nodes(const fs_spread *spread, double side) {
  const fs_halo_need *need = &spread->halo.need;
  const double ratio = fs_square(spread->softening.longest / side);
  const double difference = ratio * fmax(ratio, 1); /* beside the softened term */
  for (int nodes = 1; nodes <= MOST_NODES; nodes++)
    if (difference * fs_power(nodes + 2, need->derivatives) <=
        need->tolerance * fs_power(GAIN_OF_NODE, nodes))
      return nodes;
  return 0;
}

void fs_place_stand_ins(const fs_stub *stub, double side, const fs_columns *columns, int32_t first) {
  double node[MOST_NODES] = {0}, weight[MOST_NODES];
  if (stub->nodes > 1) fs_gauss_nodes(stub->nodes, node, weight);
  for (int32_t i = 0; i < fs_stand_ins(stub); i++) {
    int32_t rest = i;
    for (int k = 2; k >= 0; k--, rest /= stub->nodes)
      columns->position[k][first + i] = stub->centre[k] + 0.5 * side * node[rest % stub->nodes];
    if (columns->length) columns->length[first + i] = stub->length[rest];
  }
}

typedef struct {
  const fs_spread *spread;
  fs_arrays arrays;
  fs_legendre_ratios ratios;
} charging;

typedef struct {
  int nodes;
  double to_nodes[MOST_NODES * MOST_NODES];
} interpolation;

/* Each node's part of a unit charge at u, or the slope of that. */
static void share_among_nodes(const charging *job, const interpolation *rule, double u, bool slopes,
                              double share[]) {
  double series[MOST_NODES];
  fs_legendre(&job->ratios, u, rule->nodes, slopes, 1, series, 1);
  for (int node = 0; node < rule->nodes; node++) {
    share[node] = 0;
    for (int n = 0; n < rule->nodes; n++) share[node] += rule->to_nodes[node * rule->nodes + n] * series[n];
  }
}

/* Term 0 is the charge, and the others are the dipole's components. */
static void add_term(const charging *job, const interpolation *rule, const fs_stub *stub, double half_side,
                     int32_t slot, int term, double charge[]) {
  const double strength = term ? job->arrays.dipole[term - 1][slot] / half_side : job->arrays.charge[slot];
  double share[3][MOST_NODES];
  for (int k = 0; k < 3; k++)
    share_among_nodes(job, rule, (job->arrays.tree.source[k][slot] - stub->centre[k]) / half_side,
                      k == term - 1, share[k]);
  for (int a = 0; a < rule->nodes; a++)
    for (int b = 0; b < rule->nodes; b++, charge += rule->nodes) {
      const double in_row = strength * share[0][a] * share[1][b];
#pragma omp simd
      for (int c = 0; c < rule->nodes; c++) charge[c] += in_row * share[2][c];
    }
}

static int species_of(const fs_spread *spread, const fs_stub *stub, double length) {
  int species = stub->species - 1;
  while (species && stub->length[species] != fmax(length, spread->softening.shortest)) species--;
  return species;
}

static void charge_offers(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const charging *job = context;
  const fs_halo *halo = &job->spread->halo;
  for (int64_t i = begin; i < end; i++) {
    const fs_offer *offer = (const fs_offer *)halo->offer.data + i;
    const fs_stub *stub = (const fs_stub *)halo->offered_stub.data + i;
    const fs_cell range = job->arrays.tree.cell[offer->cell];
    const double half_side = fs_cell_side(&job->arrays.tree, offer->cell) / 2;
    const int64_t each = fs_stand_ins(stub) / stub->species;
    double *charge = (double *)halo->stand_in_charges[0].data + offer->first_stand_in;
    interpolation rule = {.nodes = stub->nodes};
    fs_moments_to_nodes(rule.nodes, rule.to_nodes);
    memset(charge, 0, fs_stand_ins(stub) * sizeof *charge);
    for (int32_t slot = range.first_source; slot < range.first_source + range.sources; slot++)
      for (int term = 0; term < (job->arrays.dipole[0] ? 4 : 1); term++)
        add_term(job, &rule, stub, half_side, slot, term,
                 charge + each * species_of(job->spread, stub, job->arrays.softening.source[slot]));
  }
}

farsum_status fs_send_stand_in_charges(fs_engine *engine) {
  fs_spread *spread = engine->spread;
  fs_halo *halo = &spread->halo;
  if (!fs_has_plummer_law(spread)) return FARSUM_OK;
  FS_TRY(fs_reserve(spread->ranks.host, halo->stand_in_charges, halo->offered_stand_ins * sizeof(double)));
  charging job = {spread, fs_arrays_of_slots(engine), fs_make_legendre_ratios()};
  fs_parallel_for(engine->context->threads, halo->offers, 1, charge_offers, &job);
  return fs_send_into(&spread->ranks, &halo->stand_ins, sizeof(double), halo->stand_in_charges[0].data,
                      &halo->stand_in_charges[1]);
}
