/* The steps before and after the kernel of pairs.h. */
#ifndef FS_MOLECULES_PAIR_STEPS_H
#define FS_MOLECULES_PAIR_STEPS_H

#include "boxes/passes.h"
#include "molecules/pairs.h"

#define INLINE FS_SHARED
#define vec double
#define real double
#define NAMED(name) fs_##name
#define splat(x) (x)
#define if_less(a, b, then, otherwise) ((a) < (b) ? (then) : (otherwise))
#include "molecules/laws.h"
#undef INLINE
#undef vec
#undef real
#undef NAMED
#undef splat
#undef if_less

/* The bounds are of the coordinates along the edges. */
FS_SHARED void fs_survey_member(const fs_pair_sum *job, int64_t member, fs_tally *tally) {
  double position[3];
  fs_read_atom(&job->atoms, fs_atom_of(&job->members, member), position);
  FS_UNROLL for (int a = 0; a < 3; a++)
      fs_tally_bounds(tally, a, fs_dot(job->grid.lattice.dual[a], position));
}

typedef struct {
  double position[3], charge;
} fs_point_charge;

typedef struct {
  fs_atoms atoms;
  fs_view charges; /* may be absent */
  fs_point_charge *gathered;
} fs_atom_gathering;

FS_SHARED void fs_gather_atom(const fs_atom_gathering *job, int64_t atom) {
  fs_read_atom(&job->atoms, (int32_t)atom, job->gathered[atom].position);
  job->gathered[atom].charge = job->charges.count ? fs_view_read(&job->charges, atom, 0) : 0;
}

/* As ranks send it, in the law's units. */
typedef struct {
  double position[3], parameter[2];
} fs_packed_member;

typedef struct {
  fs_members members;
  fs_atoms atoms;
  fs_neighbour_grid grid;
  fs_numbering numbering; /* of boxes along the grid's edges */
  fs_packed_member *packed;
  int32_t *box;
} fs_member_packing;

FS_SHARED void fs_pack_member(const fs_member_packing *job, int64_t member) {
  fs_packed_member packed;
  fs_box_index index;
  double fraction[3];
  fs_read_atom(&job->atoms, fs_atom_of(&job->members, member), packed.position);
  fs_find_fractions(&job->grid, packed.position, fraction);
  FS_UNROLL for (int a = 0; a < 3; a++) index.along[a] = (int32_t)(fraction[a] * job->numbering.wrap[a][a]);
  FS_UNROLL for (int i = 0; i < 2; i++) packed.parameter[i] =
      job->members.parameter[i].count ? fs_view_read(&job->members.parameter[i], member, 0) : 0;
  job->packed[member] = packed, job->box[member] = fs_number_of(&job->numbering, index);
}

FS_SHARED void fs_bin_member(const fs_pair_sum *job, int64_t member) {
  double position[3], fraction[3];
  fs_read_atom(&job->atoms, fs_atom_of(&job->members, member), position);
  FS_UNROLL for (int k = 0; k < 3; k++) job->position[member][k] = position[k];
  if (member >= job->members.count) return;
  const fs_bin_location at = fs_locate_atom(&job->grid, position, fraction);
  const int32_t entry = (at.bin[0] * job->grid.table[1] + at.bin[1]) * job->grid.table[2] + at.bin[2];
  job->entry[member] = entry, job->turn[member] = fs_claim_entry(&job->start[entry]);
}

FS_SHARED void fs_hand_in_member(const fs_pair_sum *job, int64_t member) {
  job->ticket[job->start[job->entry[member]] + job->turn[member]] = (int32_t)member;
}

FS_SHARED double fs_separate_members(const fs_pair_sum *job, int32_t to, int32_t from, double apart[3]) {
  const fs_lattice *lattice = &job->grid.lattice;
  FS_UNROLL for (int k = 0; k < 3; k++) apart[k] = job->position[to][k] - job->position[from][k];
  if (lattice->periodic) fs_move(lattice, fs_nearest_image(lattice, apart), apart);
  return fs_dot(apart, apart);
}

FS_SHARED double fs_listed_reach(const fs_pair_sum *job, int32_t member) {
  const fs_members *members = &job->members;
  double most = 0, apart[3];
  for (int64_t i = members->offset ? members->offset[member] : 0;
       members->offset && i < members->offset[member + 1]; i++)
    most = fmax(most, fs_separate_members(job, member, members->partner[i], apart));
  return fs_square(1.01 * sqrt(most) + 2 * job->resolution + 1e-6);
}

/* Within a bin, places follow the members' order, so that the bits repeat. The last items clear the places
 * past the end. */
FS_SHARED void fs_place_member(const fs_pair_sum *job, int64_t item) {
  const int32_t member = (int32_t)item;
  const bool spare = member >= job->members.count;
  double position[3] = {0, 0, 0}, fraction[3] = {0, 0, 0};
  int32_t place = member;
  if (!spare) {
    const int32_t *start = job->start + job->entry[member];
    place = start[0];
    for (int32_t other = start[0]; other < start[1]; other++) place += job->ticket[other] < member;
    FS_UNROLL for (int k = 0; k < 3; k++) position[k] = job->position[member][k];
    job->location[place] = fs_locate_atom(&job->grid, position, fraction);
    fs_put_real(job->listed_reach, job->single, place, fs_listed_reach(job, member));
  }
  job->placed.member[place] = member;
  FS_UNROLL for (int k = 0; k < 3; k++) {
    if (job->single)
      ((uint32_t *)job->placed.position[k])[place] = (uint32_t)(int64_t)(fraction[k] * 0x1p32);
    else
      ((double *)job->placed.position[k])[place] = position[k];
  }
  FS_UNROLL for (int i = 0; i < 2; i++) {
    const fs_view *given = &job->members.parameter[i];
    fs_put_real(job->placed.parameter[i], job->single, place,
                spare || !given->count ? 0 : fs_view_read(given, member, 0));
  }
}

/* Exceptions are neither cut off nor modified. */
FS_SHARED bool fs_find_listed_term(const fs_pair_sum *job, int32_t member, int64_t entry, double apart[3],
                                   double term[2]) {
  const fs_members *members = &job->members;
  const bool fast = job->law.rule == FS_OF_FAST_CHARGES;
  const double coefficient[FS_POWERS] = {members->listed[0][entry], fast ? 0 : members->listed[1][entry]};
  if (coefficient[0] == 0 && coefficient[1] == 0) return false;
  const double square = fs_separate_members(job, member, members->partner[entry], apart),
               inverse = fs_inverse_sqrt(square);
  if (!fast) {
    fs_lennard_jones(coefficient, inverse, term);
    return true;
  }
  fs_fast_coulomb(&job->law, square, inverse, term);
  FS_UNROLL for (int i = 0; i < 2; i++) term[i] *=
      coefficient[0] * fs_view_read(&members->parameter[0], members->partner[entry], 0);
  return square > 0 && square < fs_square(job->law.cutoff);
}

/* Before the energy are the entries of its derivative by a strain. The bounds are of the kernel's squared
 * distances, of the charges' magnitudes, and of the results'. */
enum { FS_PAIR_ENERGY = 6 };
enum { FS_CLOSEST_PAIR, FS_PAIR_WEIGHT, FS_PAIR_RESULT };

FS_SHARED void fs_inspect_member(const fs_pair_sum *job, int64_t member, fs_tally *tally) {
  const fs_result_double result = job->result[member];
  const double size =
      fabs(result.potential) + fabs(result.gradient[0]) + fabs(result.gradient[1]) + fabs(result.gradient[2]);
  fs_tally_most(tally, FS_PAIR_RESULT, size);
  fs_tally_bad(tally, !isfinite(size), fs_atom_of(&job->members, member));
}

FS_SHARED void fs_finish_member(const fs_pair_sum *job, int64_t item, fs_tally *tally) {
  const fs_members *members = &job->members;
  const int32_t member = (int32_t)item;
  const double weight =
      job->law.rule == FS_OF_FAST_CHARGES ? fs_view_read(&members->parameter[0], member, 0) : 1;
  fs_result_double result = job->result[member];
  FS_UNROLL for (int i = 0; i < 6; i++) tally->sum[i] +=
      job->strain ? weight / 2 * job->strain[member].entry[i] : 0;
  for (int64_t i = members->offset ? members->offset[member] : 0;
       members->offset && i < members->offset[member + 1]; i++) {
    double apart[3], term[2];
    if (!fs_find_listed_term(job, member, i, apart, term)) continue;
    result.potential += term[0];
    FS_UNROLL for (int k = 0; k < 3; k++) result.gradient[k] += term[1] * apart[k];
    fs_add_moment(tally->sum, weight / 2 * term[1], apart, apart);
  }
  job->result[member] = result;
  tally->sum[FS_PAIR_ENERGY] += weight / 2 * result.potential;
  fs_tally_bounds(tally, FS_CLOSEST_PAIR, job->closest[member]);
  fs_tally_most(tally, FS_PAIR_WEIGHT, fabs(weight));
  fs_inspect_member(job, member, tally);
}

#endif
