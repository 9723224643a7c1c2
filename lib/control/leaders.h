/* The strongest sources of each cell, by which the error control tells where one of them may dominate. A
 * cell's proxies make no terms, and do not count. */
#ifndef FS_LEADERS_H
#define FS_LEADERS_H

#include "sum/request.h"

enum { FS_OF_CHARGES, FS_OF_DIPOLES, FS_SOURCE_KINDS };

/* The two largest magnitudes, and the place of the first; -1 if it is not in this tree. */
typedef struct {
  float first, second;
  int32_t place;
} fs_top_two;

typedef struct __attribute__((aligned(16))) {
  fs_top_two of[FS_SOURCE_KINDS];
  float usual_dipole; /* of a leaf, without the two strongest */
  bool any_lopsided;  /* among the cell and its descendants, leaves aside */
} fs_leaders;

FS_SHARED fs_leaders fs_no_leaders(void) {
  const fs_leaders none = {{{0, 0, -1}, {0, 0, -1}}, 0, false};
  return none;
}

FS_SHARED fs_top_two fs_merge_top_twos(fs_top_two a, fs_top_two b) {
  const float lesser = FS_MIN(a.first, b.first), second = FS_MAX(a.second, b.second);
  const fs_top_two merged = {FS_MAX(a.first, b.first), FS_MAX(lesser, second),
                             b.first > a.first ? b.place : a.place};
  return merged;
}

FS_SHARED fs_top_two fs_with_source(fs_top_two top, double magnitude, int32_t place) {
  const fs_top_two one = {(float)magnitude, 0, place};
  return fs_merge_top_twos(top, one);
}

FS_SHARED double fs_dipole_size(const fs_arrays *arrays, int32_t source) {
  if (!arrays->dipole[0]) return 0;
  return sqrt(fs_square(arrays->dipole[0][source]) + fs_square(arrays->dipole[1][source]) +
              fs_square(arrays->dipole[2][source]));
}

/* The strongest source and the next, as the charges that would act alike at a distance. */
typedef struct {
  double first, second;
  int32_t place;
} fs_lead;

FS_SHARED fs_lead fs_lead_at(const fs_leaders *leaders, double distance) {
  const fs_top_two charges = leaders->of[FS_OF_CHARGES], dipoles = leaders->of[FS_OF_DIPOLES];
  const double charge = charges.first, dipole = dipoles.first / distance;
  const double other = charges.place == dipoles.place ? 0 : FS_MIN(charge, dipole);
  const double second = FS_MAX(charges.second, dipoles.second / distance);
  const fs_lead lead = {FS_MAX(charge, dipole), FS_MAX(second, other),
                        dipole > charge ? dipoles.place : charges.place};
  return lead;
}

FS_SHARED bool fs_is_lopsided(fs_lead lead) { return lead.first > FS_DOMINANCE * lead.second; }

#endif
