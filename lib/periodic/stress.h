/* The steps that sum the energy, and its derivative by a strain that moves every source of the tree. */
#ifndef FS_STRESS_H
#define FS_STRESS_H

#include "periodic/background.h"
#include "sum/pairs.h"

/* An item is a slot in a periodic cell, where results that have come home from other ranks have no tree. In
 * open space it is a place of the tree, and one that no row takes is another rank's. */
typedef struct {
  fs_pairs pairs;
  fs_background background;         /* whose field the results hold */
  const double *charge, *dipole[3]; /* [item] */
  double centre[3];
  int32_t first_on_sphere; /* a slot */
  double *on_sphere;       /* receives the potentials there */
} fs_stress_job;

typedef struct {
  int32_t place;
  double at[3], arm[3], charge, dipole[3]; /* `arm` is from the centre */
} fs_body;

FS_SHARED fs_body fs_body_of(const fs_stress_job *job, int64_t item) {
  const fs_tree *tree = &job->pairs.arrays.tree;
  fs_body body;
  body.place = job->pairs.lattice.periodic && tree->target_rank ? tree->target_rank[item] : (int32_t)item;
  const bool counts = job->pairs.lattice.periodic || fs_is_taken(&job->pairs.arrays, body.place);
  body.charge = counts ? job->charge[item] : 0;
  for (int k = 0; k < 3; k++) {
    body.at[k] = tree->target[k][body.place];
    body.arm[k] = body.at[k] - job->centre[k];
    body.dipole[k] = counts && job->dipole[0] ? job->dipole[k][item] : 0;
  }
  return body;
}

/* Before them are the coordinates, weighted by the magnitudes of the energies. */
enum { FS_TWICE_ENERGY = 3, FS_ENERGY_MAGNITUDES };

FS_SHARED void fs_total_energy(const fs_stress_job *job, int64_t item, fs_tally *tally) {
  const fs_body body = fs_body_of(job, item);
  const fs_result_double result =
      fs_result_at(job->pairs.arrays.results, job->pairs.arrays.single_results, body.place);
  const double of_charge = body.charge * result.potential, of_dipole = fs_dot(body.dipole, result.gradient);
  const double size = fabs(of_charge) + fabs(of_dipole);
  for (int k = 0; k < 3; k++) tally->sum[k] += size * body.at[k];
  tally->sum[FS_TWICE_ENERGY] += of_charge + of_dipole;
  tally->sum[FS_ENERGY_MAGNITUDES] += size;
}

/* The derivative of a body's energy in a field by its place. */
FS_SHARED void fs_find_pull(const fs_body *body, const fs_field *field, double pull[3]) {
  for (int a = 0; a < 3; a++) {
    pull[a] = body->charge * field->gradient[a];
    for (int b = 0; b < 3; b++) pull[a] += field->hessian.entry[fs_hessian_entry(a, b)] * body->dipole[b];
  }
}

/* Adds `moving` times the derivative of a body's energy in a field by a strain of its place, and `turning`
 * times that by a strain of its dipole. Returns the square of the former's size. */
FS_SHARED double fs_add_stress(const fs_body *body, const fs_field *field, double moving, double turning,
                               double stress[3][3]) {
  double pull[3];
  fs_find_pull(body, field, pull);
  for (int a = 0; a < 3; a++)
    for (int b = 0; b < 3; b++)
      stress[a][b] += moving * pull[a] * body->arm[b] + turning * field->gradient[a] * body->dipole[b];
  return moving * moving * fs_dot(pull, pull) * fs_dot(body->arm, body->arm);
}

/* An excluded pair whose far end is no target: that end's part. */
FS_SHARED void fs_add_far_ends(const fs_stress_job *job, const fs_body *body, int32_t particle,
                               double stress[3][3]) {
  const fs_partners *partners = &job->pairs.kin.partners;
  for (int64_t entry = partners->offset[particle]; entry < partners->offset[particle + 1]; entry++) {
    const fs_image image = fs_find_image(&job->pairs, body->place, entry);
    if (image.place >= 0) continue;
    const fs_image back = {body->place, body->place, {-image.apart[0], -image.apart[1], -image.apart[2]}};
    const fs_field field =
        fs_image_field(&job->pairs.arrays, false, image.like, &back, partners->scale[entry] - 1);
    fs_body end = fs_body_of(job, partners->partner[entry]);
    for (int k = 0; k < 3; k++) end.arm[k] = body->arm[k] - image.apart[k];
    (void)fs_add_stress(&end, &field, 0.5, 0.5, stress);
  }
}

/* Before it are the six entries of the symmetric part, as in a Hessian. */
enum { FS_STRESS_SQUARES = 6 };

FS_SHARED void fs_tally_stress(double stress[3][3], fs_tally *tally) {
  for (int i = 0; i < 9; i++)
    tally->sum[fs_hessian_entry(i / 3, i % 3)] += (i % 4 ? 0.5 : 1) * stress[i / 3][i % 3];
}

/* In open space each pair has both its ends among the items. In a periodic cell it has one here, and the
 * other in the sum of the particles alone at all slots. Proxies keep their charges only if dipoles are
 * strained too, so that is done, and then undone with the whole field. */
FS_SHARED void fs_total_stress(const fs_stress_job *job, int64_t item, fs_tally *tally) {
  const fs_pairs *pairs = &job->pairs;
  const bool periodic = pairs->lattice.periodic;
  const fs_body body = fs_body_of(job, item);
  fs_field field = fs_field_at(&pairs->arrays, body.place);
  if (periodic && item >= job->first_on_sphere) {
    job->on_sphere[item - job->first_on_sphere] = field.potential;
    return;
  }
  double stress[3][3] = {{0}};
  if (periodic && pairs->images_charged) {
    (void)fs_add_stress(&body, &field, 0, -1, stress);
    if (pairs->kin.partners.offset) fs_add_far_ends(job, &body, (int32_t)item, stress);
  }
  tally->sum[FS_STRESS_SQUARES] +=
      fs_add_stress(&body, &field, periodic ? 0.5 : 1, periodic ? 0.5 : 0, stress);
  if (job->background.density != 0) {
    fs_block_view view;
    fs_view_block(&job->background, body.at, &view);
    field = fs_background_field(&job->background, &view);
    (void)fs_add_stress(&body, &field, -0.5, -0.5, stress);
    fs_add_background_stress(&job->background, &view, &field, body.charge, body.dipole, 0.5, stress);
  }
  fs_tally_stress(stress, tally);
}

/* The first two have three entries each. */
enum { FS_BY_SHIFT = 0, FS_BY_TURN = 3, FS_BY_DILATION = 6 };

/* In open space, the energy's derivatives by motions of the whole, dipoles included. */
FS_SHARED void fs_total_motions(const fs_stress_job *job, int64_t item, fs_tally *tally) {
  const fs_body body = fs_body_of(job, item);
  const fs_field field = fs_field_at(&job->pairs.arrays, body.place);
  double pull[3], stress[3][3] = {{0}};
  fs_find_pull(&body, &field, pull);
  (void)fs_add_stress(&body, &field, 1, 1, stress);
  for (int a = 0; a < 3; a++) {
    tally->sum[FS_BY_SHIFT + a] += pull[a];
    tally->sum[FS_BY_TURN + a] += stress[a][(a + 1) % 3] - stress[(a + 1) % 3][a];
    tally->sum[FS_BY_DILATION] += stress[a][a];
  }
}

#endif
