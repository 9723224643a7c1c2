#include "molecules/polar/parameters.h"

#include <stdlib.h>

#include "exclusions/table.h"
#include "molecules/polar/frames.h"

#define USUAL_THOLE 0.39
#define USUAL_SCALE 0.69 /* which makes up for the overlap of bonded atoms' spheres */

/* In nm. Other radii are surely in another unit, for which the limit on Born radii would be wrong. */
#define SMALLEST_RADIUS 0.001
#define LARGEST_RADIUS 0.9

static void replace(fs_polar_terms *terms, fs_replaceable *rooms) {
  rooms->turn = !rooms->turn, terms->version++;
}

farsum_status fs_refuse_frame_atom(fs_error *error, int64_t atom, int role, int64_t index) {
  static const char role_name[] = "zxy";
  return fs_fail(error, FARSUM_ERROR_VALUE, "frame_atoms: the %c atom at index %lld, %lld, is no other atom",
                 role_name[role], (long long)atom, (long long)index);
}

/* Which atom has a global index is known only at an evaluation. */
static farsum_status read_frame(fs_error *error, const fs_ranks *ranks, const fs_view *kinds,
                                const fs_view atoms[FS_FRAME_ATOMS], int64_t i,
                                int64_t index[FS_FRAME_ATOMS]) {
  const int64_t kind = fs_view_index(kinds, i);
  if (kind < 0 || kind > FARSUM_FRAME_Z_ONLY)
    return fs_fail(error, FARSUM_ERROR_VALUE, "frames: the kind at index %lld, %lld, is not a farsum_frame",
                   (long long)i, (long long)kind);
  for (int role = 0; role < FS_FRAME_ATOMS; role++) {
    const int64_t atom = atoms[role].component[0] ? fs_view_index(&atoms[role], i) : -1;
    const bool counts = role < fs_atoms_of_frame((int)kind) || (kind == FARSUM_FRAME_Z_THEN_X && atom >= 0);
    if (counts && (atom < 0 || (!ranks && (atom >= kinds->count || atom == i))))
      return fs_refuse_frame_atom(error, i, role, atom);
    index[role] = counts ? atom : -1;
  }
  return FARSUM_OK;
}

farsum_status fs_take_frames(fs_polar_terms *terms, fs_arena *host, fs_ranks *ranks, const fs_view *kinds,
                             const fs_view atoms[FS_FRAME_ATOMS]) {
  const int64_t count = kinds->count;
  int64_t *index = NULL;
  bool any = count > 0;
  FS_TRY(fs_reserve_spare(host, &terms->frame_room,
                          count * (FS_FRAME_ATOMS * sizeof *index + sizeof(int32_t)), (void **)&index));
  int32_t *kind = (int32_t *)(index + FS_FRAME_ATOMS * count);
  for (int64_t i = 0; i < count; i++) {
    FS_TRY(read_frame(host->error, ranks, kinds, atoms, i, index + FS_FRAME_ATOMS * i));
    kind[i] = (int32_t)fs_view_index(kinds, i);
  }
  FS_TRY(fs_any_over(ranks, &any, 1));
  terms->has_frames = any, terms->frames = count, terms->frame_atom = index, terms->frame_kind = kind;
  replace(terms, &terms->frame_room);
  return FARSUM_OK;
}

static double value_or(const fs_view *given, int64_t i, double usual) {
  return given->component[0] ? fs_view_read(given, i, 0) : usual;
}

static farsum_status refuse_zero(fs_error *error, const char *name, int64_t i, const char *why) {
  return fs_fail(error, FARSUM_ERROR_VALUE, "%s: the value at index %lld is 0, %s", name, (long long)i, why);
}

farsum_status fs_take_polarization(fs_polar_terms *terms, fs_arena *host, fs_ranks *ranks,
                                   farsum_polarization kind, const fs_view given[3]) {
  fs_error *error = host->error;
  fs_polarizable *atom = NULL;
  double least_thole = INFINITY, longest_damping = 0;
  if ((unsigned)kind > FARSUM_POLARIZATION_DIRECT)
    return fs_fail(error, FARSUM_ERROR_OPTION, "polarization: %d is not a farsum_polarization", (int)kind);
  FS_TRY(fs_reserve_spare(host, &terms->polarizable_room, given->count * sizeof *atom, (void **)&atom));
  for (int64_t i = 0; i < given->count; i++) {
    const double volume = fs_view_read(given, i, 0);
    atom[i] = (fs_polarizable){volume, value_or(&given[1], i, USUAL_THOLE),
                               value_or(&given[2], i, sqrt(cbrt(volume)))};
    FS_TRY(fs_check_size(error, "", "polarizabilities", i, volume));
    FS_TRY(fs_check_size(error, "", "tholes", i, atom[i].thole));
    FS_TRY(fs_check_size(error, "", "dampings", i, atom[i].damping));
    if (atom[i].damping == 0) continue;
    if (atom[i].thole == 0)
      return refuse_zero(error, "tholes", i, "which would damp a field at any distance");
    least_thole = fmin(least_thole, atom[i].thole), longest_damping = fmax(longest_damping, atom[i].damping);
  }
  bool any = given->count > 0;
  FS_TRY(fs_any_over(ranks, &any, 1));
  FS_TRY(fs_bounds_over(ranks, &least_thole, &longest_damping, 1));
  if (any) FS_TRY(fs_require_alike(ranks, "polarization", (double[]){kind}, 1));
  terms->has_polarizables = any, terms->polarizables = given->count, terms->polarizable = atom,
  terms->mutual = kind == FARSUM_POLARIZATION_MUTUAL;
  terms->least_thole = least_thole, terms->longest_damping = longest_damping;
  replace(terms, &terms->polarizable_room);
  return FARSUM_OK;
}

static farsum_status check_radius(fs_error *error, const char *name, int64_t i, double radius) {
  FS_TRY(fs_check_size(error, "", name, i, radius));
  if (radius == 0 || (radius >= SMALLEST_RADIUS && radius <= LARGEST_RADIUS)) return FARSUM_OK;
  return fs_fail(error, FARSUM_ERROR_VALUE,
                 "%s: the value at index %lld, %g, is not from %g to %g; a solvent's lengths are in nm", name,
                 (long long)i, radius, SMALLEST_RADIUS, LARGEST_RADIUS);
}

farsum_status fs_take_solvent(fs_polar_terms *terms, fs_arena *host, fs_ranks *ranks, double dielectric,
                              const fs_view given[3], double offset) {
  fs_error *error = host->error;
  fs_solute *atom = NULL;
  double widest[2] = {0, 0};
  bool any = given->count > 0;
  FS_TRY(fs_any_over(ranks, &any, 1));
  if (any && !(dielectric >= 1 && isfinite(dielectric)))
    return fs_fail(error, FARSUM_ERROR_OPTION, "solvent_dielectric: %g is not a finite number from 1 up",
                   dielectric);
  if (any && !(offset >= 0 && offset <= LARGEST_RADIUS))
    return fs_fail(error, FARSUM_ERROR_OPTION, "descreening_offset: %g is not from 0 to %g nm", offset,
                   LARGEST_RADIUS);
  FS_TRY(fs_reserve_spare(host, &terms->solute_room, given->count * sizeof *atom, (void **)&atom));
  for (int64_t i = 0; i < given->count; i++) {
    const double radius = fs_view_read(given, i, 0), descreening = value_or(&given[1], i, radius),
                 scale = value_or(&given[2], i, USUAL_SCALE);
    FS_TRY(check_radius(error, "radii", i, radius));
    FS_TRY(check_radius(error, "descreening_radii", i, descreening));
    FS_TRY(fs_check_size(error, "", "descreening_scales", i, scale));
    if (radius == 0) return refuse_zero(error, "radii", i, "which would make its energy infinite");
    atom[i] = (fs_solute){radius, fmax(radius, descreening) + offset, scale * descreening};
    widest[0] = fmax(widest[0], atom[i].inner), widest[1] = fmax(widest[1], atom[i].screening);
  }
  FS_TRY(fs_max_over(ranks, widest, 2));
  if (any) FS_TRY(fs_require_alike(ranks, "solvent_dielectric", &dielectric, 1));
  if (any) FS_TRY(fs_require_alike(ranks, "descreening_offset", &offset, 1));
  terms->has_solvent = any, terms->solutes = given->count, terms->solute = atom,
  terms->dielectric = dielectric;
  terms->contact = widest[0] + widest[1];
  replace(terms, &terms->solute_room);
  return FARSUM_OK;
}

farsum_status fs_take_cavity(fs_polar_terms *terms, fs_error *error, fs_ranks *ranks, fs_cavity cavity) {
  if (!isfinite(cavity.tension + cavity.probe + cavity.offset))
    return fs_fail(error, FARSUM_ERROR_NOT_FINITE, "cavity: its tension, probe and offset must be finite");
  if (cavity.probe < 0 || cavity.offset < 0)
    return fs_fail(error, FARSUM_ERROR_VALUE, "cavity: its probe and offset must not be negative");
  FS_TRY(fs_require_alike(ranks, "cavity", (double[]){cavity.tension, cavity.probe, cavity.offset}, 3));
  terms->cavity = cavity;
  return FARSUM_OK;
}

static int order_of_pairs(const void *left, const void *right) {
  const fs_scaled_pair *a = left, *b = right;
  return a->first != b->first ? a->first - b->first : a->second - b->second;
}

static farsum_status read_scales(fs_error *error, const fs_view indices[2], const fs_view given[2], int64_t k,
                                 int64_t end_of_indices, int64_t index[2], fs_induction_scales *scales) {
  FS_TRY(fs_read_exclusion(error, indices, &given[0], k, end_of_indices, index, &scales->p));
  return fs_read_exclusion(error, indices, &given[1], k, end_of_indices, index, &scales->d);
}

static farsum_status sort_scaled_pairs(fs_polar_terms *terms, fs_arena *host, const fs_view indices[2],
                                       const fs_view given[2], bool *has_gap) {
  fs_scaled_pair *pair = NULL;
  FS_TRY(fs_reserve_spare(host, &terms->pair_room, indices->count * sizeof *pair, (void **)&pair));
  for (int64_t k = 0; k < indices->count; k++) {
    int64_t index[2];
    FS_TRY(read_scales(host->error, indices, given, k, FARSUM_MAX_COUNT, index, &pair[k].scales));
    pair[k].first = (int32_t)index[0], pair[k].second = (int32_t)index[1];
    *has_gap |= pair[k].scales.p != pair[k].scales.d;
  }
  if (indices->count) qsort(pair, indices->count, sizeof *pair, order_of_pairs);
  for (const fs_scaled_pair *b = pair; b < pair + indices->count; b++) {
    if (b == pair || order_of_pairs(b - 1, b)) continue;
    const fs_induction_scales one = b[-1].scales, other = b->scales;
    if (one.p != other.p) return fs_refuse_clash(host->error, b->first, b->second, one.p, other.p);
    if (one.d != other.d) return fs_refuse_clash(host->error, b->first, b->second, one.d, other.d);
  }
  return FARSUM_OK;
}

static farsum_status file_scaled_pairs(fs_directory *directory, fs_ranks *ranks, const fs_view indices[2],
                                       const fs_view given[2], bool *has_gap) {
  fs_link *end = NULL;
  FS_TRY(fs_start_filing(directory, ranks, indices->count, &end));
  for (int64_t k = 0; k < indices->count; k++, end += 2) {
    int64_t index[2];
    fs_induction_scales scales;
    FS_TRY(read_scales(ranks->host->error, indices, given, k, FS_END_OF_INDICES, index, &scales));
    fs_put_ends(ranks, index, scales.p, scales.d, end);
    *has_gap |= scales.p != scales.d;
  }
  return fs_finish_filing(directory, ranks);
}

farsum_status fs_check_scaled_pairs(fs_polar_terms *terms, fs_arena *host, fs_ranks *ranks,
                                    const fs_view indices[2], const fs_view given[2],
                                    fs_checked_scales *checked) {
  *checked = (fs_checked_scales){indices->count, false};
  FS_TRY(ranks ? file_scaled_pairs(&terms->scales[!terms->pair_room.turn], ranks, indices, given,
                                   &checked->has_gap)
               : sort_scaled_pairs(terms, host, indices, given, &checked->has_gap));
  FS_TRY(fs_count_over(ranks, &checked->pairs));
  return fs_any_over(ranks, &checked->has_gap, 1);
}

void fs_take_scaled_pairs(fs_polar_terms *terms, fs_checked_scales checked) {
  if (checked.pairs) terms->pair_room.turn = !terms->pair_room.turn;
  terms->version++, terms->scaled_pairs = checked.pairs, terms->has_gap = checked.has_gap;
  terms->scaled_pair = terms->pair_room.room[terms->pair_room.turn].data;
}

fs_induction_scales fs_scales_of_pair(const fs_polar_terms *terms, int32_t one, int32_t other, double scale) {
  const fs_scaled_pair alike = {FS_MIN(one, other), FS_MAX(one, other), {scale, scale}},
                       *own = terms->scaled_pairs ? bsearch(&alike, terms->scaled_pair, terms->scaled_pairs,
                                                            sizeof alike, order_of_pairs)
                                                  : NULL;
  return own ? own->scales : alike.scales;
}

farsum_status fs_check_polar_terms(const fs_polar_terms *terms, fs_error *error, int64_t atoms,
                                   const fs_lattice *lattice) {
  static const char *const name[] = {"frames", "polarizabilities", "radii"};
  const bool present[] = {terms->has_frames, terms->has_polarizables, terms->has_solvent};
  const int64_t count[] = {terms->frames, terms->polarizables, terms->solutes};
  for (int i = 0; i < 3; i++)
    if (present[i] && count[i] != atoms)
      return fs_fail(error, FARSUM_ERROR_COUNT, "%s: there are %lld, for %lld sources", name[i],
                     (long long)count[i], (long long)atoms);
  if (terms->has_solvent && lattice->periodic)
    return fs_fail(error, FARSUM_ERROR_CELL,
                   "radii: Kirkwood's solvent is for open space, and the plan has a cell");
  if (terms->cavity.tension != 0 && !terms->has_solvent && atoms)
    return fs_fail(error, FARSUM_ERROR_OPTION, "cavity: it needs the radii of Kirkwood's solvent too");
  return FARSUM_OK;
}
