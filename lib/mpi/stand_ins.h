/* A stub's stand-ins, and the steps (sum/steps.h) that place and charge them.
 *
 * Under most laws there is one, without a charge. Plummer's differs from 1 / r at any distance, so the
 * softening pass needs to know of a stub's sources. The stand-ins are then at Gauss's nodes, once for each
 * species of length, with charges that have the same moments as the sources of that species. */
#ifndef FS_MPI_STAND_INS_H
#define FS_MPI_STAND_INS_H

#include "base/atomics.h"
#include "routes/steps.h"

enum { FS_MOST_SPECIES = 4, FS_STAND_IN_NODES = 20, FS_MOST_STAND_INS = 1 << 15 };

/* A cell that one rank owns, and of which another holds only the multipole. There it is a leaf, with
 * stand-ins for sources. Beyond FS_MOST_SPECIES, the species' squared lengths are evenly spaced from that of
 * the first here to that of the second, and a source is shared between the two nearest. */
typedef struct {
  double centre[3];
  int32_t level;
  int16_t nodes, species;
  double length[FS_MOST_SPECIES];
} fs_stub;

FS_SHARED int32_t fs_stand_ins(const fs_stub *stub) {
  return stub->species * stub->nodes * stub->nodes * stub->nodes;
}

/* A cell's softening lengths: their bounds, and the first distinct ones to arrive; the rest are negative. */
typedef struct {
  double least, most, length[FS_MOST_SPECIES + 1];
} fs_mixture;

FS_SHARED fs_mixture fs_no_mixture(void) {
  const fs_mixture none = {INFINITY, -1, {-1, -1, -1, -1, -1}};
  return none;
}

FS_SHARED fs_mixture fs_pure_mixture(double length) {
  const fs_mixture pure = {length, length, {length, -1, -1, -1, -1}};
  return pure;
}

FS_SHARED void fs_mix_in(fs_mixture *mixture, double length) {
  fs_lower_to(&mixture->least, length), fs_raise_to(&mixture->most, length);
  for (int i = 0; i <= FS_MOST_SPECIES; i++) {
    double held = fs_peek_double(&mixture->length[i]);
    if (held < 0) held = fs_replace_double(&mixture->length[i], held, length);
    if (held < 0 || held == length) return;
  }
}

/* What a halo is made for, beyond the points. Both are 0 unless the softening is Plummer's. */
typedef struct {
  double tolerance;
  int derivatives;
} fs_halo_need;

typedef struct {
  fs_softening softening; /* only the kernel and the bounds */
  fs_halo_need need;
} fs_stand_in_rule;

/* No zero has a sign here, so that equal lengths have equal bits. */
FS_SHARED double fs_mixed_length(const fs_stand_in_rule *rule, double length) {
  return fabs(fmax(length, fs_harmless_length(&rule->softening)));
}

/* A target is at least a side away, so by Bernstein's ellipse each node cuts the error by 2 + sqrt(5). */
#define FS_GAIN_OF_NODE 4.23

/* Of the tolerance: what it may cost to change the sources' lengths. */
#define FS_SHARE_OF_MIXING 0.05

/* No count may do, and then it is 0. */
FS_SHARED int fs_stand_in_nodes(const fs_stand_in_rule *rule, double side) {
  const double ratio = fs_square(rule->softening.longest / side);
  const double difference = ratio * fmax(ratio, 1.0); /* beside the softened term */
  for (int nodes = 1; nodes <= FS_STAND_IN_NODES; nodes++)
    if (difference * fs_power(nodes + 2, rule->need.derivatives) <=
        rule->need.tolerance * fs_power(FS_GAIN_OF_NODE, nodes))
      return nodes;
  return 0;
}

/* A pair has the larger of two lengths. So a source that is shared between two species errs by up to a
 * quarter of the gap between their squares, at a target whose length is halfway. */
FS_SHARED double fs_choose_species(const fs_stand_in_rule *rule, double side, const fs_mixture *mixture,
                                   double length[FS_MOST_SPECIES]) {
  const double harmless = FS_SHARE_OF_MIXING * rule->need.tolerance * fs_square(side),
               spread = fs_square(mixture->most) - fs_square(mixture->least);
  if (spread <= harmless) {
    length[0] = mixture->most;
    return 1;
  }
  if (mixture->length[FS_MOST_SPECIES] >= 0) {
    length[0] = mixture->least, length[1] = mixture->most;
    return fmax(ceil(spread / (4 * harmless)), (double)FS_MOST_SPECIES) + 1;
  }
  int species = 0;
  for (; mixture->length[species] >= 0; species++) {
    int shorter = 0;
    for (int i = 0; mixture->length[i] >= 0; i++) shorter += mixture->length[i] < mixture->length[species];
    length[shorter] = mixture->length[species];
  }
  return species;
}

/* It has no nodes if the cell cannot be one. */
FS_SHARED fs_stub fs_describe_stub(const fs_stand_in_rule *rule, const double centre[3], double side,
                                   int32_t level, const fs_mixture *mixture) {
  fs_stub stub = {{centre[0], centre[1], centre[2]}, level, 1, 1, {rule->softening.shortest, 0, 0, 0}};
  if (rule->need.tolerance == 0) return stub;
  const int nodes = fs_stand_in_nodes(rule, side);
  const double species = fs_choose_species(rule, side, mixture, stub.length);
  const bool few = nodes && species * nodes * nodes * nodes < FS_MOST_STAND_INS;
  stub.nodes = (int16_t)(few ? nodes : 0), stub.species = (int16_t)(few ? species : 1);
  return stub;
}

FS_SHARED double fs_gap_between_squares(const fs_stub *stub) {
  return (fs_square(stub->length[1]) - fs_square(stub->length[0])) / (stub->species - 1);
}

FS_SHARED double fs_length_of_species(const fs_stub *stub, int species) {
  if (stub->species <= FS_MOST_SPECIES) return stub->length[species];
  const double length = sqrt(fs_square(stub->length[0]) + species * fs_gap_between_squares(stub));
  return fmin(fmax(length, stub->length[0]), stub->length[1]);
}

/* Its fraction is the share of the next. */
FS_SHARED double fs_species_of(const fs_stub *stub, double length) {
  int species = stub->species - 1;
  if (stub->species > FS_MOST_SPECIES)
    return fmin(fmax(fs_square(length) - fs_square(stub->length[0]), 0.0) / fs_gap_between_squares(stub),
                (double)species);
  while (species && stub->length[species] != length) species--;
  return species;
}

/* So many nodes in [-1, 1], and the factors of their Lagrange polynomials. */
typedef struct {
  double node[FS_STAND_IN_NODES], factor[FS_STAND_IN_NODES];
} fs_node_set;

enum { FS_STAND_IN_TEAM = 8 }; /* items to a stub or a portion */

typedef struct {
  const fs_stub *stub;      /* those that were received */
  const int32_t *first;     /* [stub]: among the stand-ins */
  const fs_node_set *nodes; /* [count - 1]; null if there is only ever one */
  double root_side;
  fs_position *position; /* [stand-in] */
  double *length;        /* likewise; null without softening */
} fs_stand_in_placing;

FS_SHARED void fs_place_stand_ins(const fs_stand_in_placing *job, int64_t item) {
  const fs_stub *stub = &job->stub[item / FS_STAND_IN_TEAM];
  const int32_t first = job->first[item / FS_STAND_IN_TEAM];
  for (int32_t i = (int32_t)(item % FS_STAND_IN_TEAM); i < fs_stand_ins(stub); i += FS_STAND_IN_TEAM) {
    const double half_side = ldexp(job->root_side, -stub->level - 1);
    int32_t rest = i;
    for (int k = 2; k >= 0; k--, rest /= stub->nodes)
      job->position[first + i].along[k] =
          stub->centre[k] +
          (job->nodes ? half_side * job->nodes[stub->nodes - 1].node[rest % stub->nodes] : 0);
    if (job->length) job->length[first + i] = fs_length_of_species(stub, rest);
  }
}

/* A cell may be a stub to many ranks. One of those stubs leads, and gets the charges: first of each portion
 * of the sources, and then of all. */
typedef struct {
  fs_arrays arrays;
  fs_stand_in_rule rule;
  const fs_node_set *nodes;
  const fs_stub *stub; /* those that are sent */
  const int32_t *cell; /* [stub] */
  int32_t stubs;
  int32_t *leader;                                    /* [cell] */
  int32_t *first_record, *first_portion, *first_part; /* [stub], and the total; at first the counts */
  double *part;                                       /* [leader][portion][stand-in] */
  fs_outbox outbox;
} fs_stand_in_charging;

FS_SHARED int32_t fs_charging_portion(const fs_stub *stub) { return FS_MAX(512, 2 * fs_stand_ins(stub)); }

FS_SHARED void fs_elect_leader(const fs_stand_in_charging *job, int64_t stub) {
  (void)fs_swap_in(&job->leader[job->cell[stub]], (int32_t)stub);
}

/* The sums are those of the three counts. */
FS_SHARED void fs_count_portions(const fs_stand_in_charging *job, int64_t item, fs_tally *tally) {
  int32_t stand_ins = 0, portions = 0;
  if (item < job->stubs) {
    const int32_t cell = job->cell[item];
    stand_ins = fs_stand_ins(&job->stub[item]);
    if (job->leader[cell] == item)
      portions =
          (int32_t)fs_ceil_div(job->arrays.tree.cell[cell].sources, fs_charging_portion(&job->stub[item]));
  }
  tally->sum[0] += job->first_record[item] = stand_ins;
  tally->sum[1] += job->first_portion[item] = portions;
  tally->sum[2] += job->first_part[item] = portions * stand_ins;
}

/* Each node's part of a unit charge at u, or the slope of that. */
FS_SHARED void fs_share_among_nodes(const fs_node_set *set, int nodes, double u, bool slopes,
                                    double share[]) {
  double before[FS_STAND_IN_NODES], slope_before[FS_STAND_IN_NODES], product = 1, slope = 0;
  for (int i = 0; i < nodes; i++) {
    before[i] = product, slope_before[i] = slope;
    slope = slope * (u - set->node[i]) + product, product *= u - set->node[i];
  }
  product = 1, slope = 0;
  for (int i = nodes - 1; i >= 0; i--) {
    share[i] =
        set->factor[i] * (slopes ? slope_before[i] * product + before[i] * slope : before[i] * product);
    slope = slope * (u - set->node[i]) + product, product *= u - set->node[i];
  }
}

FS_SHARED void fs_add_shares(double share[3][FS_STAND_IN_NODES], int nodes, double strength, int member,
                             double charge[]) {
  for (int a = 0; a < nodes; a++)
    for (int b = 0; b < nodes; b++, charge += nodes) {
      const double in_row = strength * share[0][a] * share[1][b];
      for (int c = member; c < nodes; c += FS_TEAM_OF(FS_STAND_IN_TEAM)) charge[c] += in_row * share[2][c];
    }
}

/* Term 0 is the charge, and the others are the dipole's components. */
FS_SHARED void fs_add_to_stand_ins(const fs_stand_in_charging *job, const fs_stub *stub, double half_side,
                                   int32_t place, int term, int member, double charge[]) {
  const fs_arrays *arrays = &job->arrays;
  const int nodes = stub->nodes, each = nodes * nodes * nodes;
  const double strength = term ? arrays->dipole[term - 1][place] / half_side : arrays->charge[place],
               species = fs_species_of(stub, fs_mixed_length(&job->rule, arrays->softening.source[place]));
  double share[3][FS_STAND_IN_NODES];
  for (int k = 0; k < 3; k++)
    fs_share_among_nodes(&job->nodes[nodes - 1], nodes,
                         (arrays->tree.source[k][place] - stub->centre[k]) / half_side, k == term - 1,
                         share[k]);
  const int first = (int)species;
  fs_add_shares(share, nodes, (first + 1 - species) * strength, member, charge + (int64_t)first * each);
  if (species > first)
    fs_add_shares(share, nodes, (species - first) * strength, member, charge + (int64_t)(first + 1) * each);
}

FS_SHARED void fs_charge_portion(const fs_stand_in_charging *job, int64_t item) {
  const int32_t portion = (int32_t)(item / FS_STAND_IN_TEAM), member = (int32_t)(item % FS_STAND_IN_TEAM),
                team = FS_TEAM_OF(FS_STAND_IN_TEAM);
  if (member >= team) return;
  const int32_t number = fs_run_holding(job->first_portion, job->stubs, portion),
                before = portion - job->first_portion[number];
  const fs_stub stub = job->stub[number];
  const fs_cell cell = job->arrays.tree.cell[job->cell[number]];
  const int32_t first = cell.first_source + before * fs_charging_portion(&stub),
                end = FS_MIN(first + fs_charging_portion(&stub), cell.first_source + cell.sources);
  const double half_side = fs_cell_side(&job->arrays.tree, job->cell[number]) / 2;
  double *charge = job->part + job->first_part[number] + (int64_t)before * fs_stand_ins(&stub);
  for (int32_t i = member; i < fs_stand_ins(&stub); i += team) charge[i] = 0;
  fs_team_meet(team);
  for (int32_t place = first; place < end; place++)
    for (int term = 0; term < (job->arrays.dipole[0] ? 4 : 1); term++)
      fs_add_to_stand_ins(job, &stub, half_side, place, term, member, charge);
}

/* Into the first portion. */
FS_SHARED void fs_add_up_portions(const fs_stand_in_charging *job, int64_t item) {
  const int64_t number = item / FS_STAND_IN_TEAM, stand_ins = fs_stand_ins(&job->stub[number]);
  const int32_t portions = job->first_portion[number + 1] - job->first_portion[number];
  double *charge = job->part + job->first_part[number];
  for (int64_t i = item % FS_STAND_IN_TEAM; portions > 1 && i < stand_ins; i += FS_STAND_IN_TEAM) {
    double sum = 0;
    FS_LOAD_AHEAD for (int32_t portion = 0; portion < portions; portion++) sum +=
        charge[portion * stand_ins + i];
    charge[i] = sum;
  }
}

FS_SHARED void fs_pack_stand_ins(const fs_stand_in_charging *job, int64_t item) {
  const int64_t number = item / FS_STAND_IN_TEAM;
  const double *charge = job->part + job->first_part[job->leader[job->cell[number]]];
  for (int64_t i = item % FS_STAND_IN_TEAM; i < fs_stand_ins(&job->stub[number]); i += FS_STAND_IN_TEAM)
    *(double *)fs_record_in(&job->outbox, job->first_record[number] + i) = charge[i];
}

typedef struct {
  fs_arrays arrays;
  const int32_t *cell;  /* [stub that was received] */
  const double *charge; /* [stand-in]; null to clear them */
  int32_t first_slot;   /* of the stand-ins */
} fs_stand_in_switch;

FS_SHARED void fs_switch_stand_ins(const fs_stand_in_switch *job, int64_t item) {
  const fs_tree *tree = &job->arrays.tree;
  const fs_cell cell = tree->cell[job->cell[item / FS_STAND_IN_TEAM]];
  for (int32_t place = cell.first_source + (int32_t)(item % FS_STAND_IN_TEAM);
       place < cell.first_source + cell.sources; place += FS_STAND_IN_TEAM)
    ((double *)job->arrays.charge)[place] =
        job->charge ? job->charge[tree->source_index[place] - job->first_slot] : 0;
}

#endif
