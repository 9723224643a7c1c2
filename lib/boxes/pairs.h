/* Pairs that are summed with care: in double, from the caller's own positions, under their law and scale. */
#ifndef FS_BOXES_PAIRS_H
#define FS_BOXES_PAIRS_H

#include "boxes/bins.h"
#include "sum/partners.h"

/* In the caller's order and units. */
typedef struct {
  fs_lattice lattice;
  double surely_nearest;
  double per_length;
  fs_point_copy copy;
  const double *charge, *dipole[3]; /* the latter only of the sources, or null */
  int32_t sources;
  int law;
  fs_partners partners;
  /* A partner that another rank owns is a particle of its own, and may be in the halo as well. The two have
   * one name. */
  int32_t own;
  const int64_t *name; /* [particle]; null without exclusions or ranks */
} fs_particles;

FS_SHARED void fs_dipole_in_sides(const fs_particles *all, int32_t particle, double dipole[3]) {
  FS_UNROLL for (int k = 0; k < 3; k++) dipole[k] =
      all->dipole[0] && particle < all->sources ? all->dipole[k][particle] * all->per_length : 0;
}

/* The gradient of a particle's energy in a field. */
FS_SHARED void fs_pull_on(const fs_particles *all, int32_t particle, const double gradient[3],
                          const fs_hessian *hessian, double pull[3]) {
  double dipole[3];
  fs_dipole_in_sides(all, particle, dipole);
  FS_UNROLL for (int a = 0; a < 3; a++) {
    pull[a] = all->charge[particle] * gradient[a];
    FS_UNROLL for (int b = 0; b < 3; b++) pull[a] += dipole[b] * hessian->entry[fs_hessian_entry(a, b)];
  }
}

/* A target's sums, and the derivative of half its energy: in a plain sum, over its charge. */
typedef struct {
  double potential, gradient[3];
  double strain[6];
} fs_pair_sums;

FS_SHARED void fs_plain_separation(const fs_particles *all, int32_t target, int32_t source, double apart[3]) {
  FS_UNROLL for (int k = 0; k < 3; k++) apart[k] =
      all->copy.position[k][target] - all->copy.position[k][source];
}

/* The target's position less the source's, plus whole edges; in sides. A close pair across a face keeps all
 * its digits. */
FS_SHARED void fs_separation_by(const fs_particles *all, int32_t target, int32_t source, fs_fraction by,
                                double apart[3]) {
  double low[3];
  FS_UNROLL for (int k = 0; k < 3; k++) {
    fs_long_sum difference = {all->copy.position[k][target], 0};
    fs_add_to(&difference, -all->copy.position[k][source]);
    apart[k] = difference.sum, low[k] = difference.lost;
  }
  fs_move_exactly(&all->lattice, by, apart, low);
  FS_UNROLL for (int k = 0; k < 3; k++) apart[k] *= all->per_length;
}

FS_SHARED void fs_nearest_separation(const fs_particles *all, int32_t target, int32_t source,
                                     double apart[3]) {
  fs_plain_separation(all, target, source, apart);
  if (fs_dot(apart, apart) < all->surely_nearest) {
    FS_UNROLL for (int k = 0; k < 3; k++) apart[k] *= all->per_length;
  } else {
    fs_separation_by(all, target, source, fs_nearest_image(&all->lattice, apart), apart);
  }
}

/* The pair's entry among the target's partners, or -1. */
FS_SHARED int64_t fs_entry_for(const fs_partners *partners, int32_t target, int32_t source) {
  return partners->offset ? fs_find_partner(partners, target, source) : -1;
}

/* The particle by which the target's list knows the source, if it does. */
FS_SHARED int32_t fs_as_listed(const fs_particles *all, int32_t target, int32_t source) {
  if (!all->name || source < all->own) return source;
  for (int64_t entry = all->partners.offset[target]; entry < all->partners.offset[target + 1]; entry++)
    if (all->name[all->partners.partner[entry]] == all->name[source]) return all->partners.partner[entry];
  return source;
}

/* One target's. Molecules are mostly numbered in a row, and then the ends tell most others from its partners.
 */
typedef struct {
  const fs_partners *all;
  int32_t target, count, lowest, highest;
} fs_partner_list;

FS_SHARED fs_partner_list fs_partners_of(const fs_partners *all, int32_t target) {
  const int64_t first = all->offset ? all->offset[target] : 0,
                end = all->offset ? all->offset[target + 1] : 0;
  const fs_partner_list list = {all, target, (int32_t)(end - first), first < end ? all->partner[first] : -1,
                                first < end ? all->partner[end - 1] : -1};
  return list;
}

FS_SHARED bool fs_is_listed(const fs_partner_list *list, int32_t source) {
  if (list->count <= 2) return (source == list->lowest) | (source == list->highest);
  return source >= list->lowest && source <= list->highest &&
         fs_find_partner(list->all, list->target, source) >= 0;
}

/* Of a unit charge: the gradient is -pull times the separation. */
typedef struct {
  double potential, pull;
} fs_pair_term;

FS_SHARED fs_pair_term fs_term_of(fs_radial law) {
  const fs_pair_term term = {law.c[0] * law.inverse, -law.c[1] * law.inverse * law.inverse * law.inverse};
  return term;
}

/* In sides. */
FS_SHARED double fs_length_of_pair(const fs_particles *all, int32_t target, int32_t source) {
  const double *length = all->copy.length;
  return length ? all->per_length * fs_joined_length(all->law, length[target], length[source]) : 0;
}

/* Distinct points whose squared distance underflows have an infinite term. */
FS_SHARED fs_radial fs_whole_law(const fs_particles *all, int32_t target, int32_t source,
                                 const double apart[3]) {
  fs_radial law = fs_radial_at(all->law, fs_dot(apart, apart), fs_length_of_pair(all, target, source));
  if (law.inverse == 0 && (apart[0] != 0 || apart[1] != 0 || apart[2] != 0)) law.inverse = INFINITY;
  return law;
}

FS_SHARED void fs_add_pair(fs_pair_sums *sums, double charge, fs_pair_term term, const double apart[3],
                           bool strains) {
  sums->potential += charge * term.potential;
  FS_UNROLL for (int k = 0; k < 3; k++) sums->gradient[k] -= charge * term.pull * apart[k];
  if (strains) fs_add_moment(sums->strain, -0.5 * charge * term.pull, apart, apart);
}

#endif
