/* Born radii by Grycuk's integral of 1 / r^6 over the other atoms' spheres (2003, J. Chem. Phys. 119, 4817),
 * and the forces from their change. A distant node acts by its moments up to the second. The terms fall so
 * fast that the nodes which an atom visits do not grow in number with the system. */
#ifndef FS_POLAR_BORN_H
#define FS_POLAR_BORN_H

#include "molecules/polar/hierarchy.h"
#include "pair/scalar.h"

#define FS_LARGEST_BORN_RADIUS 3.0 /* nm */

/* The cube of a Born radius over its atom's, up to which the first walk is exact enough. */
#define FS_USUAL_BURIAL 2.0

/* What a node's atoms are weighted by: their cubed screening radii, or the energy's derivative by their
 * integrals. */
enum { FS_BY_VOLUME, FS_BY_RESPONSE, FS_WEIGHTINGS };

typedef struct {
  double moment[FS_WEIGHTINGS][FS_MOMENTS]; /* about its centre */
  double opening;                           /* the least of its atoms' */
  double fifth_powers;                      /* of those radii */
} fs_solute_node;

typedef struct {
  double inner, screening, response, opening; /* the last for the pull */
} fs_solute_site;

typedef struct {
  fs_polar_model model;
  fs_hierarchy hierarchy;
  fs_solute_site *site;
  fs_solute_node *node;
  const double *response; /* [atom]; null until the energy is known */
  double contact;         /* no two spheres further apart than this overlap */
  double tolerance;       /* of the radii; 0 to sum every pair */
  int level;
  int64_t stride;  /* between the places that are summed */
  fs_vector *pull; /* [atom]: the energy's gradient */
} fs_born_job;

/* For an atom whose integral leaves `rest` of its own sphere's. The less that is, the more exact must the
 * integral be; but past the largest radius it need only show that it is. A node of radius a then acts as one
 * where a^3 is under this times r^5. The law is fitted to proteins and drops. */
FS_SHARED double fs_opening_for(double tolerance, double rest, double radius) {
  const double least = 1 / fs_power(FS_LARGEST_BORN_RADIUS, 3),
               allowed =
                   fmax(FS_USUAL_BURIAL * tolerance * fmax(rest, least), least - rest) * fs_power(radius, 3);
  return 0.13 * pow(fmin(allowed, tolerance), 0.64) / fs_square(radius);
}

/* Adds moments about a point that is `offset` from the new centre. */
FS_SHARED void fs_add_shifted_moments(double sum[FS_MOMENTS], const double part[FS_MOMENTS],
                                      const double offset[3]) {
  const double *dipole = part + FS_DIPOLE;
  sum[0] += part[0];
  FS_UNROLL for (int i = 0; i < 3; i++) {
    sum[FS_DIPOLE + i] += dipole[i] + part[0] * offset[i];
    FS_UNROLL for (int j = i; j < 3; j++) sum[FS_QUADRUPOLE + fs_hessian_entry(i, j)] +=
        part[FS_QUADRUPOLE + fs_hessian_entry(i, j)] +
        (dipole[i] * offset[j] + dipole[j] * offset[i] + part[0] * offset[i] * offset[j]) / 2;
  }
}

FS_SHARED void fs_weigh_node(const fs_born_job *job, int64_t number) {
  const fs_hierarchy *all = &job->hierarchy;
  const int32_t own = all->level_start[job->level] + (int32_t)number;
  fs_solute_node sum = {{{0}}, INFINITY, 0};
  int32_t first = 0, end = 0;
  fs_find_parts(all, job->level, number, &first, &end);
  for (int32_t i = first; i < end; i++) {
    fs_solute_node part = {{{0}}, 0, 0};
    if (job->level) {
      part = job->node[i];
    } else {
      const int32_t atom = all->site[i].atom;
      const fs_solute solute = job->model.solute[atom];
      const double response = job->response ? job->response[atom] : 0,
                   rest = 1 / fs_power(response != 0 ? job->model.born_radius[atom] : solute.radius, 3);
      const fs_solute_site site = {solute.inner, solute.screening, response,
                                   fs_opening_for(job->tolerance, rest, solute.radius)};
      job->site[i] = site;
      part.moment[FS_BY_VOLUME][0] = fs_power(site.screening, 3),
      part.fifth_powers = fs_power(site.screening, 5);
      part.moment[FS_BY_RESPONSE][0] = site.response, part.opening = site.opening;
    }
    double offset[3];
    FS_UNROLL for (int k = 0; k < 3; k++) offset[k] =
        (job->level ? all->node[i].centre[k] : all->site[i].position[k]) - all->node[own].centre[k];
    FS_UNROLL for (int by = 0; by < FS_WEIGHTINGS; by++)
        fs_add_shifted_moments(sum.moment[by], part.moment[by], offset);
    sum.fifth_powers += part.fifth_powers, sum.opening = fmin(sum.opening, part.opening);
  }
  job->node[own] = sum;
}

typedef struct {
  double value, slope; /* the latter is its derivative over the distance */
} fs_descreening;

/* Of a sphere of radius s, beyond the radius t. */
FS_SHARED fs_descreening fs_descreen(double square, double t, double s) {
  fs_descreening sum = {0, 0};
  if (square > fs_square(t + s)) {
    const double inverse = 1 / (square - s * s);
    sum.value = fs_power(s * inverse, 3), sum.slope = -6 * sum.value * inverse;
    return sum;
  }
  const double r = sqrt(square);
  if (t >= r + s) return sum;
  if (t + r < s) sum.value = 1 / fs_power(t, 3) - 1 / fs_power(s - r, 3);
  for (int sign = -1; r > 0 && sign <= 1; sign += 2) {
    const double x = sign > 0 ? r + s : fmax(t, fabs(r - s)), weight = sign / (16 * r * fs_power(x, 4));
    sum.value += weight * (3 * (square - s * s) + 6 * x * x - 8 * x * r);
    sum.slope += weight * (3 + (3 * s * s - 6 * x * x) / square);
  }
  return sum;
}

/* Adds the field of some moments under the kernel (r^2 - s^2)^-3. */
FS_SHARED void fs_descreen_by_moments(double sum[FS_SUMS], const double moment[FS_MOMENTS],
                                      const double apart[3], double squared_radius) {
  const double inverse = 1 / (fs_dot(apart, apart) - squared_radius);
  double c[5] = {fs_power(inverse, 3)};
  FS_UNROLL for (int k = 1; k < 5; k++) c[k] = -2 * (k + 2) * inverse * c[k - 1];
  fs_add_source(sum, false, 2, moment, apart, c, 1.0, 1.0);
}

/* Sets an atom's integral; or with `pulls`, the energy's gradient at it through all integrals. A team's atoms
 * are close together, and walk as one. */
FS_SHARED void fs_walk_solutes(const fs_born_job *job, bool pulls, const fs_site *own, double own_opening,
                               double *integral, double pull[3]) {
  const fs_hierarchy *all = &job->hierarchy;
  const double response = job->site[own - all->site].response;
  const fs_solute solute = job->model.solute[own->atom];
  double sum[FS_WEIGHTINGS][FS_SUMS] = {{0}};
  for (fs_visit at = {all->top, 0}; fs_is_visiting(all, at);) {
    const fs_node *node = &all->node[fs_visited(all, at)];
    const double radius = fs_dot(node->half, node->half),
                 square = fs_distance_square(own->position, node->centre);
    const double opening = pulls ? fmin(own_opening, job->node[fs_visited(all, at)].opening) : own_opening;
    const bool opens =
        fs_team_vote(FS_TEAM_OF(FS_POLAR_TEAM),
                     4 * radius > square || fs_power(radius, 3) >= fs_square(opening) * fs_power(square, 5) ||
                         fs_squared_gap_to_node(node, own->position) <= fs_square(job->contact));
    double apart[3];
    if (!opens) {
      const fs_solute_node *far = &job->node[fs_visited(all, at)];
      const double volume = far->moment[FS_BY_VOLUME][0];
      FS_UNROLL for (int k = 0; k < 3; k++) apart[k] = own->position[k] - node->centre[k];
      fs_descreen_by_moments(sum[FS_BY_VOLUME], far->moment[FS_BY_VOLUME], apart,
                             volume > 0 ? far->fifth_powers / volume : 0);
      if (pulls)
        fs_descreen_by_moments(sum[FS_BY_RESPONSE], far->moment[FS_BY_RESPONSE], apart,
                               fs_square(solute.screening));
    }
    const int32_t first = at.number * FS_LEAF_ATOMS, end = FS_MIN(first + FS_LEAF_ATOMS, all->atoms);
    for (int32_t place = first; opens && !at.level && place < end; place++) {
      const fs_site *site = &all->site[place];
      if (site == own) continue;
      const fs_solute_site other = job->site[place];
      FS_UNROLL for (int k = 0; k < 3; k++) apart[k] = own->position[k] - site->position[k];
      const fs_descreening here = fs_descreen(fs_dot(apart, apart), solute.inner, other.screening);
      *integral += here.value;
      if (!pulls) continue;
      const double slope =
          response * here.slope +
          other.response * fs_descreen(fs_dot(apart, apart), other.inner, solute.screening).slope;
      FS_UNROLL for (int k = 0; k < 3; k++) pull[k] += slope * apart[k];
    }
    at = fs_next_visit(all, at, opens);
  }
  *integral += sum[FS_BY_VOLUME][FS_SUM_POTENTIAL];
  for (int k = 0; pulls && k < 3; k++)
    pull[k] += response * sum[FS_BY_VOLUME][k] + fs_power(solute.screening, 3) * sum[FS_BY_RESPONSE][k];
}

/* These two take whole teams, whose spare members repeat the last place. */
FS_SHARED void fs_find_born_radius(const fs_born_job *job, int64_t item) {
  const fs_site *own = &job->hierarchy.site[FS_MIN(item * job->stride, job->hierarchy.atoms - 1)];
  const double radius = job->model.solute[own->atom].radius;
  double rest = 0, opening = fs_opening_for(job->tolerance, 1 / fs_power(radius, 3), radius);
  for (bool again = true; again;) {
    double integral = 0, unused[3];
    fs_walk_solutes(job, false, own, opening, &integral, unused);
    rest = 1 / fs_power(radius, 3) - integral;
    const double needed = fs_opening_for(job->tolerance, rest, radius);
    again = fs_team_vote(FS_TEAM_OF(FS_POLAR_TEAM), needed < opening);
    opening = fmin(opening, 0.8 * needed);
  }
  if (item * job->stride >= job->hierarchy.atoms) return;
  job->model.born_radius[own->atom] =
      rest * fs_power(FS_LARGEST_BORN_RADIUS, 3) > 1 ? fmax(1 / cbrt(rest), radius) : FS_LARGEST_BORN_RADIUS;
}

FS_SHARED void fs_pull_by_born_radii(const fs_born_job *job, int64_t item) {
  const fs_site *own = &job->hierarchy.site[FS_MIN(item * job->stride, job->hierarchy.atoms - 1)];
  double unused = 0;
  fs_vector pull = {{0, 0, 0}};
  fs_walk_solutes(job, true, own, job->tolerance > 0 ? job->site[own - job->hierarchy.site].opening : 0,
                  &unused, pull.along);
  if (item * job->stride < job->hierarchy.atoms) job->pull[own->atom] = pull;
}

FS_SHARED void fs_note_born_radius(const fs_born_job *job, int64_t place) {
  fs_site *site = &job->hierarchy.site[place];
  site->born_radius = job->model.born_radius[site->atom];
}

#endif
