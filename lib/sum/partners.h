/* Which particle a source of the tree is, and with which others its pairs are excluded or scaled. */
#ifndef FS_PARTNERS_H
#define FS_PARTNERS_H

#include "tree/tree.h"

/* Particle i has entries offset[i] up to offset[i + 1], by rising partner. Each pair has two. */
typedef struct {
  const int64_t *offset; /* null without exclusions */
  const int32_t *partner;
  const double *scale;
  int32_t most; /* that any particle has */
  /* Null for a lone plan. Else the slot of the partner's nearest image, or ~n for far pair n (mpi/kin.c). */
  const int32_t *image;
} fs_partners;

/* A slot is the tree's index of a source, as in periodic/slots.h. In open space all slots are particles. */
typedef struct {
  fs_partners partners;
  const int32_t *original; /* null in open space */
  int32_t particles, first_proxy;
} fs_kinship;

/* Whether some of the tree's pairs are no terms of the error contract. */
FS_SHARED bool fs_sifts_terms(const fs_kinship *kin) { return kin->partners.offset || kin->original; }

/* Of a source's place in the tree; -1 for a proxy. */
FS_SHARED int32_t fs_particle_at(const fs_kinship *kin, const fs_tree *tree, int32_t place) {
  const int32_t slot = tree->source_index[place];
  if (slot < kin->particles) return slot;
  return kin->original && slot < kin->first_proxy ? kin->original[slot - kin->particles] : -1;
}

/* Likewise -1 for a separate target. */
FS_SHARED int32_t fs_particle_of_target(const fs_kinship *kin, const fs_tree *tree, int32_t place) {
  return tree->separate_targets ? -1 : fs_particle_at(kin, tree, place);
}

/* The entry of `particle` for `other`, or -1. */
FS_SHARED int64_t fs_find_partner(const fs_partners *partners, int32_t particle, int32_t other) {
  for (int64_t low = partners->offset[particle], end = partners->offset[particle + 1]; low < end;) {
    const int64_t middle = (low + end) / 2;
    if (partners->partner[middle] == other) return middle;
    if (partners->partner[middle] < other)
      low = middle + 1;
    else
      end = middle;
  }
  return -1;
}

/* Whether the target's scale is at least this source's term. `particle` is the target's, or -1. */
FS_SHARED bool fs_bounds_scale(const fs_kinship *kin, const fs_tree *tree, int32_t particle, int32_t source) {
  const int32_t other = fs_particle_at(kin, tree, source);
  return other >= 0 && other != particle &&
         (!kin->partners.offset || particle < 0 || fs_find_partner(&kin->partners, particle, other) < 0);
}

#endif
