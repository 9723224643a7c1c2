/* What the long-ranged sums lack between close pairs: Thole's damping, the scales of induction, and the part
 * of the solvent's reaction that is not Coulomb's. Those sums have each partner's nearest image under its
 * scale m. */
#ifndef FS_POLAR_CLOSE_H
#define FS_POLAR_CLOSE_H

#include "molecules/polar/kernels.h"
#include "molecules/polar/lists.h"

typedef enum {
  FS_OF_PERMANENT, /* the gradients that induce each set of dipoles */
  FS_OF_TRIAL,     /* the gradient of some trial dipoles */
  FS_OF_ALL        /* the energy, and its derivatives */
} fs_close_kind;

/* At one atom. The gradient and the Hessian are the energy's derivatives by its permanent moments. */
typedef struct {
  double gradient[3];
  double pull[3]; /* by its position; or of the permanent moments, the gradient that induces the gap */
  fs_hessian hessian;
  double energy, by_born_radius; /* its half of each pair's; and the whole's derivative by the logarithm */
} fs_close_sums;

typedef struct {
  fs_polar_model model;
  fs_hierarchy hierarchy;
  const fs_vector *trial;
  fs_close_lists lists;
  fs_close_sums *sums;
} fs_close_job;

typedef struct {
  double apart[3], square, power[FS_RADIAL_POWERS];
  const fs_site *own;
  int32_t other;
  double bare; /* its scale m */
} fs_close_pair;

/* Adds the energy of two poles. Only permanent moments turn with a frame, and they are in every whole target.
 */
FS_SHARED void fs_add_close_energy(fs_close_sums *sums, double factor, const fs_coupling c[2],
                                   const fs_pole *a, const fs_pole *b, const double r[3]) {
  sums->energy += factor / 2 * fs_coupled_energy(c, a, b);
  fs_add_coupled_pull(sums->pull, factor, c, a, b, r);
  if (!a->whole) return;
  fs_add_coupled_gradient(sums->gradient, 1, c, b, r);
  fs_add_coupled_hessian(&sums->hessian, c, b, r);
}

/* Of induced dipoles with permanent moments, both ways. */
FS_SHARED void fs_add_induction(const fs_polar_model *model, const fs_close_pair *pair,
                                const fs_kernel_table *g, const fs_vector *induced, fs_close_sums *sums) {
  const double *r = pair->apart;
  const fs_coupling c[2] = {fs_coupling_of(g, 0), fs_coupling_of(g, 1)};
  const fs_multipole dipole[2] = {fs_as_multipole(induced[pair->own->atom]),
                                  fs_as_multipole(induced[pair->other])};
  const fs_pole poles[4] = {
      fs_pole_of(&dipole[0], false, r), fs_pole_of(&model->permanent[pair->other], true, r),
      fs_pole_of(&model->permanent[pair->own->atom], true, r), fs_pole_of(&dipole[1], false, r)};
  fs_add_close_energy(sums, 1, c, &poles[0], &poles[1], r);
  fs_add_close_energy(sums, 1, c, &poles[2], &poles[3], r);
}

/* Returns their energy under `also`, if that is given. */
FS_SHARED double fs_add_dipoles(const fs_close_pair *pair, const fs_coupling c[2], const fs_coupling *also,
                                const fs_vector *dipoles, double factor, fs_close_sums *sums) {
  const fs_multipole dipole[2] = {fs_as_multipole(dipoles[pair->own->atom]),
                                  fs_as_multipole(dipoles[pair->other])};
  const fs_pole a = fs_pole_of(&dipole[0], false, pair->apart),
                b = fs_pole_of(&dipole[1], false, pair->apart);
  fs_add_close_energy(sums, factor, c, &a, &b, pair->apart);
  return also ? fs_coupled_energy(also, &a, &b) : 0;
}

FS_SHARED void fs_add_inducing(const fs_close_job *job, fs_close_kind kind, const fs_close_pair *pair,
                               const fs_kernel_table *g, double gradient[3]) {
  const fs_coupling c = fs_coupling_of(g, 0);
  const fs_multipole moments =
      kind == FS_OF_TRIAL ? fs_as_multipole(job->trial[pair->other]) : job->model.permanent[pair->other];
  const fs_pole source = fs_pole_of(&moments, kind != FS_OF_TRIAL, pair->apart);
  fs_add_coupled_gradient(gradient, 1, &c, &source, pair->apart);
}

FS_SHARED void fs_damp_pair(const fs_close_job *job, fs_close_kind kind, const fs_close_pair *pair,
                            double exponent, fs_induction_scales scales, fs_close_sums *sums) {
  const fs_polar_model *model = &job->model;
  const double mean = (scales.d + scales.p) / 2,
               gap = (scales.d - scales.p) / 2; /* on the fields of each set */
  const bool has_gap = gap != 0;
  double tail[FS_RADIAL_POWERS];
  fs_thole_tails(exponent, tail);
  const fs_kernel_table mutual = fs_thole_table(pair->power, tail, 1, pair->bare),
                        of_mean = fs_thole_table(pair->power, tail, mean, pair->bare);
  if (kind != FS_OF_ALL) {
    const fs_kernel_table of_gap = fs_thole_table(pair->power, tail, gap, 0);
    fs_add_inducing(job, kind, pair, kind == FS_OF_TRIAL ? &mutual : &of_mean, sums->gradient);
    if (kind == FS_OF_PERMANENT && has_gap) fs_add_inducing(job, kind, pair, &of_gap, sums->pull);
    return;
  }
  fs_add_induction(model, pair, &of_mean, model->induced[FS_MEAN], sums);
  if (has_gap) {
    const fs_kernel_table against_gap = fs_thole_table(pair->power, tail, -gap, 0);
    fs_add_induction(model, pair, &against_gap, model->induced[FS_GAP], sums);
  }
  const fs_coupling c[2] = {fs_coupling_of(&mutual, 0), fs_coupling_of(&mutual, 1)};
  for (int set = 0; model->mutual && set < FS_INDUCED_SETS && model->induced[set]; set++)
    (void)fs_add_dipoles(pair, c, NULL, model->induced[set], set == FS_MEAN ? 1 : -1, sums);
}

FS_SHARED void fs_solvate_pair(const fs_close_job *job, fs_close_kind kind, const fs_close_pair *pair,
                               double area, fs_close_sums *sums) {
  const fs_polar_model *model = &job->model;
  const fs_kernel_table g = fs_kirkwood_table(pair->square, pair->power, area, model->reaction, pair->bare);
  if (kind != FS_OF_ALL) {
    fs_add_inducing(job, kind, pair, &g, sums->gradient);
    return;
  }
  const fs_kernel_table by_radius = fs_by_born_radius(&g, pair->square);
  const fs_coupling c[2] = {fs_coupling_of(&g, 0), fs_coupling_of(&g, 1)},
                    swelling = fs_coupling_of(&by_radius, 0);
  const fs_multipole moments[2] = {fs_polarized(model, pair->own->atom), fs_polarized(model, pair->other)};
  const fs_pole a = fs_pole_of(&moments[0], true, pair->apart),
                b = fs_pole_of(&moments[1], true, pair->apart);
  fs_add_close_energy(sums, 1, c, &a, &b, pair->apart);
  sums->by_born_radius += fs_coupled_energy(&swelling, &a, &b);
  if (fs_deducted(model))
    sums->by_born_radius -= fs_add_dipoles(pair, c, &swelling, fs_deducted(model), -1, sums);
}

FS_SHARED void fs_meet_listed(const fs_close_job *job, fs_close_kind kind, const fs_site *own, uint32_t entry,
                              fs_close_sums *sums) {
  const uint32_t atoms = job->hierarchy.atoms;
  const fs_site site = job->hierarchy.site[entry < atoms ? entry : entry % atoms];
  fs_close_pair pair;
  FS_UNROLL for (int k = 0; k < 3; k++) pair.apart[k] = own->position[k] - site.position[k];
  if (entry >= atoms) fs_move_to_image(&job->lists, &job->model.lattice, entry / atoms, pair.apart);
  pair.square = fs_dot(pair.apart, pair.apart), pair.own = own, pair.other = site.atom, pair.bare = 1;
  fs_coulomb_powers(pair.square, pair.power);
  if (job->model.solute) fs_solvate_pair(job, kind, &pair, own->born_radius * site.born_radius, sums);
  const fs_induction_scales unscaled = {1, 1};
  const double exponent = fs_exponent_between(&job->lists, own, &site, pair.square);
  if (exponent < job->lists.thole_end) fs_damp_pair(job, kind, &pair, exponent, unscaled, sums);
}

FS_SHARED void fs_meet_partner(const fs_close_job *job, fs_close_kind kind, const fs_site *own, int64_t entry,
                               fs_close_sums *sums) {
  const double undamped = 100; /* an exponent that leaves nothing */
  const fs_polar_model *model = &job->model;
  fs_close_pair pair;
  pair.own = own, pair.other = model->partners.partner[entry], pair.bare = model->partners.scale[entry];
  fs_separate_atoms(model, own->atom, pair.other, pair.apart);
  pair.square = fs_dot(pair.apart, pair.apart);
  fs_coulomb_powers(pair.square, pair.power);
  if (model->solute)
    fs_solvate_pair(job, kind, &pair, own->born_radius * model->born_radius[pair.other], sums);
  if (!model->polarizable) return;
  const fs_polarizable *other = &model->polarizable[pair.other];
  fs_damp_pair(job, kind, &pair,
               fs_damping_exponent(pair.square, FS_MIN(own->thole, other->thole),
                                   own->damping * other->damping, undamped),
               model->scales[entry], sums);
}

/* A team takes a place. */
FS_SHARED void fs_sum_close_pairs(const fs_close_job *job, fs_close_kind kind, int64_t item) {
  const int lanes = FS_TEAM_OF(FS_POLAR_TEAM), lane = fs_team_member(lanes);
  const int32_t *start = job->lists.start + item / lanes;
  const fs_site *own = &job->hierarchy.site[item / lanes];
  if (!fs_has_list(&job->lists, own->atom)) return;
  const int64_t *offset = job->model.partners.offset;
  fs_close_sums sums = {{0}, {0}, {{0}}, 0, 0};
  for (int64_t entry = offset ? offset[own->atom] + lane : 0; offset && entry < offset[own->atom + 1];
       entry += lanes)
    fs_meet_partner(job, kind, own, entry, &sums);
  for (int64_t i = (int64_t)start[0] + lane; i < start[1]; i += lanes)
    fs_meet_listed(job, kind, own, job->lists.entry[i], &sums);
  fs_team_add(lanes, sums.gradient, 3), fs_team_add(lanes, sums.pull, 3);
  if (kind == FS_OF_ALL)
    fs_team_add(lanes, sums.hessian.entry, 6), fs_team_add(lanes, &sums.energy, 1),
        fs_team_add(lanes, &sums.by_born_radius, 1);
  if (!lane) job->sums[own->atom] = sums;
}

FS_SHARED void fs_correct_permanent_field(const fs_close_job *job, int64_t item) {
  fs_sum_close_pairs(job, FS_OF_PERMANENT, item);
}
FS_SHARED void fs_correct_trial_field(const fs_close_job *job, int64_t item) {
  fs_sum_close_pairs(job, FS_OF_TRIAL, item);
}
FS_SHARED void fs_correct_energy(const fs_close_job *job, int64_t item) {
  fs_sum_close_pairs(job, FS_OF_ALL, item);
}

#endif
