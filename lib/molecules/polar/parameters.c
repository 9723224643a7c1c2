#include "molecules/polar/parameters.h"

#include <stdlib.h>
#include <string.h>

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

static farsum_status read_frame(fs_error *error, const fs_view *kinds, const fs_view atoms[FS_FRAME_ATOMS],
                                int64_t i, fs_local_frame *frame) {
  static const char role_name[] = "zxy";
  const int64_t kind = fs_view_index(kinds, i);
  if (kind < 0 || kind > FARSUM_FRAME_Z_ONLY)
    return fs_fail(error, FARSUM_ERROR_VALUE, "frames: the kind at index %lld, %lld, is not a farsum_frame",
                   (long long)i, (long long)kind);
  frame->kind = (int32_t)kind;
  for (int role = 0; role < FS_FRAME_ATOMS; role++) {
    const int64_t atom = atoms[role].component[0] ? fs_view_index(&atoms[role], i) : -1;
    const bool counts = role < fs_atoms_of_frame(frame->kind) || (kind == FARSUM_FRAME_Z_THEN_X && atom >= 0);
    if (counts && (atom < 0 || atom >= kinds->count || atom == i))
      return fs_fail(error, FARSUM_ERROR_VALUE,
                     "frame_atoms: the %c atom at index %lld, %lld, is no other atom", role_name[role],
                     (long long)i, (long long)atom);
    frame->atom[role] = counts ? (int32_t)atom : -1;
  }
  return FARSUM_OK;
}

farsum_status fs_take_frames(fs_polar_terms *terms, fs_arena *host, const fs_view *kinds,
                             const fs_view atoms[FS_FRAME_ATOMS]) {
  fs_local_frame *frame = NULL;
  FS_TRY(fs_reserve_spare(host, &terms->frame_room, kinds->count * sizeof *frame, (void **)&frame));
  for (int64_t i = 0; i < kinds->count; i++) FS_TRY(read_frame(host->error, kinds, atoms, i, &frame[i]));
  terms->frames = kinds->count, terms->frame = frame;
  replace(terms, &terms->frame_room);
  return FARSUM_OK;
}

static double value_or(const fs_view *given, int64_t i, double usual) {
  return given->component[0] ? fs_view_read(given, i, 0) : usual;
}

static farsum_status refuse_zero(fs_error *error, const char *name, int64_t i, const char *why) {
  return fs_fail(error, FARSUM_ERROR_VALUE, "%s: the value at index %lld is 0, %s", name, (long long)i, why);
}

farsum_status fs_take_polarization(fs_polar_terms *terms, fs_arena *host, farsum_polarization kind,
                                   const fs_view given[3]) {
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
  terms->polarizables = given->count, terms->polarizable = atom,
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

farsum_status fs_take_solvent(fs_polar_terms *terms, fs_arena *host, double dielectric,
                              const fs_view given[3], double offset) {
  fs_error *error = host->error;
  fs_solute *atom = NULL;
  double widest[2] = {0, 0};
  if (given->count && !(dielectric >= 1 && isfinite(dielectric)))
    return fs_fail(error, FARSUM_ERROR_OPTION, "solvent_dielectric: %g is not a finite number from 1 up",
                   dielectric);
  if (given->count && !(offset >= 0 && offset <= LARGEST_RADIUS))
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
  terms->solutes = given->count, terms->solute = atom, terms->dielectric = dielectric;
  terms->contact = widest[0] + widest[1];
  replace(terms, &terms->solute_room);
  return FARSUM_OK;
}

farsum_status fs_take_cavity(fs_polar_terms *terms, fs_error *error, fs_cavity cavity) {
  if (!isfinite(cavity.tension + cavity.probe + cavity.offset))
    return fs_fail(error, FARSUM_ERROR_NOT_FINITE, "cavity: its tension, probe and offset must be finite");
  if (cavity.probe < 0 || cavity.offset < 0)
    return fs_fail(error, FARSUM_ERROR_VALUE, "cavity: its probe and offset must not be negative");
  terms->cavity = cavity;
  return FARSUM_OK;
}

static int order_of_pairs(const void *left, const void *right) {
  const fs_scaled_pair *a = left, *b = right;
  return a->first != b->first ? a->first - b->first : a->second - b->second;
}

farsum_status fs_check_scaled_pairs(fs_polar_terms *terms, fs_arena *host, const fs_view indices[2],
                                    const fs_view given[2]) {
  fs_scaled_pair *pair = NULL;
  FS_TRY(fs_reserve_spare(host, &terms->pair_room, indices->count * sizeof *pair, (void **)&pair));
  for (int64_t k = 0; k < indices->count; k++) {
    int64_t index[2];
    FS_TRY(fs_read_exclusion(host->error, indices, &given[0], k, FARSUM_MAX_COUNT, index, &pair[k].p));
    FS_TRY(fs_read_exclusion(host->error, indices, &given[1], k, FARSUM_MAX_COUNT, index, &pair[k].d));
    pair[k].first = (int32_t)index[0], pair[k].second = (int32_t)index[1];
  }
  if (indices->count) qsort(pair, indices->count, sizeof *pair, order_of_pairs);
  for (const fs_scaled_pair *b = pair; b < pair + indices->count; b++) {
    if (b == pair || order_of_pairs(b - 1, b)) continue;
    if (b[-1].p != b->p) return fs_refuse_clash(host->error, b->first, b->second, b[-1].p, b->p);
    if (b[-1].d != b->d) return fs_refuse_clash(host->error, b->first, b->second, b[-1].d, b->d);
  }
  return FARSUM_OK;
}

void fs_take_scaled_pairs(fs_polar_terms *terms, int64_t count) {
  if (count) terms->pair_room.turn = !terms->pair_room.turn;
  terms->version++;
  terms->scaled_pairs = count, terms->scaled_pair = terms->pair_room.room[terms->pair_room.turn].data;
  terms->has_gap = false;
  for (int64_t k = 0; k < count; k++) terms->has_gap |= terms->scaled_pair[k].p != terms->scaled_pair[k].d;
}

farsum_status fs_check_polar_terms(const fs_polar_terms *terms, fs_error *error, int64_t atoms,
                                   const fs_lattice *lattice) {
  static const char *const name[] = {"frames", "polarizabilities", "radii"};
  const int64_t count[] = {terms->frames, terms->polarizables, terms->solutes};
  for (int i = 0; i < 3; i++)
    if (count[i] && count[i] != atoms)
      return fs_fail(error, FARSUM_ERROR_COUNT, "%s: there are %lld, for %lld sources", name[i],
                     (long long)count[i], (long long)atoms);
  if (terms->solutes && lattice->periodic)
    return fs_fail(error, FARSUM_ERROR_CELL,
                   "radii: Kirkwood's solvent is for open space, and the plan has a cell");
  if (terms->cavity.tension != 0 && !terms->solutes && atoms)
    return fs_fail(error, FARSUM_ERROR_OPTION, "cavity: it needs the radii of Kirkwood's solvent too");
  return FARSUM_OK;
}

static void *take_if(fs_layout *layout, bool present, size_t bytes) {
  return present ? fs_take(layout, bytes) : NULL;
}

size_t fs_lay_out_polar_table(const fs_polar_terms *terms, const fs_partners *partners, void *base,
                              fs_polar_model *model) {
  const size_t atoms = model->atoms, entries = partners->offset ? partners->offset[atoms] : 0;
  fs_layout layout = {base, 0};
  model->frame = take_if(&layout, terms->frames, atoms * sizeof *model->frame);
  model->first_use = take_if(&layout, terms->frames, (atoms + 2) * sizeof *model->first_use);
  model->use = take_if(&layout, terms->frames, FS_FRAME_ATOMS * atoms * sizeof *model->use);
  model->polarizable = take_if(&layout, terms->polarizables, atoms * sizeof *model->polarizable);
  model->scales = take_if(&layout, terms->polarizables, entries * sizeof *model->scales);
  model->solute = take_if(&layout, terms->solutes, atoms * sizeof *model->solute);
  return layout.used;
}

/* A counting sort, in which first[i + 1] runs from the start of atom i to its end. */
static void list_uses(const fs_polar_terms *terms, int64_t *first, int64_t *use) {
  const int64_t roles = FS_FRAME_ATOMS * terms->frames;
  memset(first, 0, (terms->frames + 2) * sizeof *first);
  for (int pass = 0; pass < 2; pass++) {
    for (int64_t role = 0; role < roles; role++) {
      const int32_t atom = terms->frame[role / FS_FRAME_ATOMS].atom[role % FS_FRAME_ATOMS];
      if (atom >= 0 && pass) use[first[atom + 1]++] = role;
      if (atom >= 0 && !pass) first[atom + 2]++;
    }
    for (int64_t i = 2; !pass && i < terms->frames + 2; i++) first[i] += first[i - 1];
  }
}

static void list_scales(const fs_polar_terms *terms, const fs_partners *partners,
                        fs_induction_scales *scales) {
  for (int32_t atom = 0; partners->offset && atom < terms->polarizables; atom++)
    for (int64_t entry = partners->offset[atom]; entry < partners->offset[atom + 1]; entry++) {
      const int32_t other = partners->partner[entry];
      const fs_scaled_pair alike = {FS_MIN(atom, other), FS_MAX(atom, other), partners->scale[entry],
                                    partners->scale[entry]},
                           *own = terms->scaled_pairs
                                      ? bsearch(&alike, terms->scaled_pair, terms->scaled_pairs, sizeof alike,
                                                order_of_pairs)
                                      : NULL,
                           *pair = own ? own : &alike;
      scales[entry] = (fs_induction_scales){(pair->d + pair->p) / 2, (pair->d - pair->p) / 2};
    }
}

void fs_fill_polar_table(const fs_polar_terms *terms, const fs_partners *partners,
                         const fs_polar_model *model) {
  if (terms->frames) {
    memcpy((void *)model->frame, terms->frame, terms->frames * sizeof *terms->frame);
    list_uses(terms, (int64_t *)model->first_use, (int64_t *)model->use);
  }
  if (terms->polarizables) {
    memcpy((void *)model->polarizable, terms->polarizable, terms->polarizables * sizeof *terms->polarizable);
    list_scales(terms, partners, (fs_induction_scales *)model->scales);
  }
  if (terms->solutes) memcpy((void *)model->solute, terms->solute, terms->solutes * sizeof *terms->solute);
}
