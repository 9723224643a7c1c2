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

/* Of the opening that was found to be needed: that of the next walk. */
#define FS_FINER_OPENING 0.8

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

/* What a rank is told of another's atom, or of a node that none of its own atoms would open. */
typedef struct {
  double centre[3], half[3];
  union {
    fs_solute_site atom;
    fs_solute_node node;
  } as;
  int64_t is_node;
} fs_guest;

typedef struct {
  fs_hierarchy hierarchy;
  fs_solute_site *site; /* [place] */
  fs_solute_node *node;
  const fs_guest *guest; /* what its sites are; null if they are the model's atoms */
} fs_solute_tree;

enum { FS_OWN_SOLUTES, FS_GUESTS, FS_SOLUTE_TREES };

typedef struct {
  fs_polar_model model;
  fs_solute_tree tree[FS_SOLUTE_TREES]; /* a lone plan has no guests */
  const double *response;               /* [atom]; null until the energy is known */
  double contact;                       /* no two spheres further apart than this overlap */
  double tolerance;                     /* of the radii */
  int weighed, level;                   /* a tree, and its nodes that are next */
  double *needed;                       /* [atom]: the opening that its radius has needed */
  fs_vector *pull;                      /* [atom]: the energy's gradient */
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

FS_SHARED fs_solute_site fs_solute_site_of(const fs_born_job *job, int32_t atom) {
  const fs_solute solute = job->model.solute[atom];
  const double response = job->response ? job->response[atom] : 0,
               rest = 1 / fs_power(response != 0 ? job->model.born_radius[atom] : solute.radius, 3);
  const fs_solute_site site = {solute.inner, solute.screening, response,
                               fs_opening_for(job->tolerance, rest, solute.radius)};
  return site;
}

FS_SHARED const fs_solute_node *fs_guest_node_at(const fs_solute_tree *tree, int32_t place) {
  const fs_guest *guest = tree->guest ? &tree->guest[tree->hierarchy.site[place].atom] : NULL;
  return guest && guest->is_node ? &guest->as.node : NULL;
}

FS_SHARED void fs_weigh_node(const fs_born_job *job, int64_t number) {
  const fs_solute_tree *tree = &job->tree[job->weighed];
  const fs_hierarchy *all = &tree->hierarchy;
  const int32_t own = all->level_start[job->level] + (int32_t)number;
  fs_solute_node sum = {{{0}}, INFINITY, 0};
  int32_t first = 0, end = 0;
  fs_find_parts(all, job->level, number, &first, &end);
  for (int32_t i = first; i < end; i++) {
    const fs_solute_node *whole = job->level ? &tree->node[i] : fs_guest_node_at(tree, i);
    fs_solute_node part = {{{0}}, 0, 0};
    if (whole) {
      part = *whole;
    } else {
      const int32_t atom = all->site[i].atom;
      const fs_solute_site site = tree->guest ? tree->guest[atom].as.atom : fs_solute_site_of(job, atom);
      tree->site[i] = site;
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
  tree->node[own] = sum;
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

/* An atom's integral; and the energy's gradient at it, through all integrals. */
typedef struct {
  double integral, pull[3];
} fs_born_sums;

FS_SHARED void fs_descreen_pair(fs_born_sums *sums, bool pulls, const fs_solute_site *own,
                                const fs_solute_site *other, const double apart[3]) {
  const fs_descreening here = fs_descreen(fs_dot(apart, apart), own->inner, other->screening);
  sums->integral += here.value;
  if (!pulls) return;
  const double slope =
      own->response * here.slope +
      other->response * fs_descreen(fs_dot(apart, apart), other->inner, own->screening).slope;
  FS_UNROLL for (int k = 0; k < 3; k++) sums->pull[k] += slope * apart[k];
}

FS_SHARED void fs_descreen_by_node(double sum[FS_WEIGHTINGS][FS_SUMS], bool pulls, const fs_solute_site *own,
                                   const fs_solute_node *far, const double apart[3]) {
  const double volume = far->moment[FS_BY_VOLUME][0];
  fs_descreen_by_moments(sum[FS_BY_VOLUME], far->moment[FS_BY_VOLUME], apart,
                         volume > 0 ? far->fifth_powers / volume : 0);
  if (pulls)
    fs_descreen_by_moments(sum[FS_BY_RESPONSE], far->moment[FS_BY_RESPONSE], apart,
                           fs_square(own->screening));
}

/* For a target at these squared distances from the node's centre and from its box. */
FS_SHARED bool fs_opens_node(const fs_node *node, double opening, double contact, double square, double gap) {
  const double radius = fs_dot(node->half, node->half);
  return 4 * radius > square || fs_power(radius, 3) >= fs_square(opening) * fs_power(square, 5) ||
         gap <= fs_square(contact);
}

/* At one of the own places; the gradient only with `pulls`. A team's atoms are close together, and walk as
 * one.
 */
FS_SHARED fs_born_sums fs_walk_solutes(const fs_born_job *job, bool pulls, int64_t own_place,
                                       double own_opening) {
  const fs_site *own = &job->tree[FS_OWN_SOLUTES].hierarchy.site[own_place];
  const fs_solute_site solute = job->tree[FS_OWN_SOLUTES].site[own_place];
  double sum[FS_WEIGHTINGS][FS_SUMS] = {{0}}, apart[3];
  fs_born_sums sums = {0, {0, 0, 0}};
  FS_UNROLL for (int number = 0; number < FS_SOLUTE_TREES; number++) {
    const fs_solute_tree *tree = &job->tree[number];
    const fs_hierarchy *all = &tree->hierarchy;
    for (fs_visit at = {all->top, 0}; fs_is_visiting(all, at);) {
      const fs_node *node = &all->node[fs_visited(all, at)];
      const fs_solute_node *far = &tree->node[fs_visited(all, at)];
      FS_UNROLL for (int k = 0; k < 3; k++) apart[k] = own->position[k] - node->centre[k];
      const bool opens = fs_team_vote(
          FS_TEAM_OF(FS_POLAR_TEAM),
          fs_opens_node(node, pulls ? fmin(own_opening, far->opening) : own_opening, job->contact,
                        fs_dot(apart, apart), fs_squared_gap_to_node(node, own->position)));
      if (!opens) fs_descreen_by_node(sum, pulls, &solute, far, apart);
      const int32_t first = at.number * FS_LEAF_ATOMS, end = FS_MIN(first + FS_LEAF_ATOMS, all->atoms);
      for (int32_t place = first; opens && !at.level && place < end; place++) {
        const fs_site *site = &all->site[place];
        const fs_solute_node *guest = number == FS_GUESTS ? fs_guest_node_at(tree, place) : NULL;
        FS_UNROLL for (int k = 0; k < 3; k++) apart[k] = own->position[k] - site->position[k];
        if (guest)
          fs_descreen_by_node(sum, pulls, &solute, guest, apart);
        else if (site != own)
          fs_descreen_pair(&sums, pulls, &solute, &tree->site[place], apart);
      }
      at = fs_next_visit(all, at, opens);
    }
  }
  sums.integral += sum[FS_BY_VOLUME][FS_SUM_POTENTIAL];
  for (int k = 0; pulls && k < 3; k++)
    sums.pull[k] +=
        solute.response * sum[FS_BY_VOLUME][k] + fs_power(solute.screening, 3) * sum[FS_BY_RESPONSE][k];
  return sums;
}

/* What an atom's integral leaves of its own sphere's. */
FS_SHARED double fs_unscreened(double radius, double integral) { return 1 / fs_power(radius, 3) - integral; }

FS_SHARED double fs_born_radius_of(double radius, double rest) {
  return rest * fs_power(FS_LARGEST_BORN_RADIUS, 3) > 1 ? fmax(1 / cbrt(rest), radius)
                                                        : FS_LARGEST_BORN_RADIUS;
}

/* These two take whole teams, whose spare members repeat the last place. */
FS_SHARED void fs_find_born_radius(const fs_born_job *job, int64_t item) {
  const fs_solute_tree *own = &job->tree[FS_OWN_SOLUTES];
  const int64_t place = FS_MIN(item, own->hierarchy.atoms - 1), atom = own->hierarchy.site[place].atom;
  const double radius = job->model.solute[atom].radius;
  double rest = 0, needed = 0, opening = own->site[place].opening;
  for (bool again = true; again;) {
    rest = fs_unscreened(radius, fs_walk_solutes(job, false, place, opening).integral);
    needed = fs_opening_for(job->tolerance, rest, radius);
    again = fs_team_vote(FS_TEAM_OF(FS_POLAR_TEAM), needed < opening);
    opening = fmin(opening, FS_FINER_OPENING * needed);
  }
  if (item == place)
    job->model.born_radius[atom] = fs_born_radius_of(radius, rest), job->needed[atom] = needed;
}

FS_SHARED void fs_pull_by_born_radii(const fs_born_job *job, int64_t item) {
  const fs_solute_tree *own = &job->tree[FS_OWN_SOLUTES];
  const int64_t place = FS_MIN(item, own->hierarchy.atoms - 1);
  const fs_born_sums sums = fs_walk_solutes(job, true, place, own->site[place].opening);
  const fs_vector pull = {{sums.pull[0], sums.pull[1], sums.pull[2]}};
  if (item == place) job->pull[own->hierarchy.site[place].atom] = pull;
}

/* The bounds are the least opening that was needed, and the largest Born radius. */
FS_SHARED void fs_survey_born_radius(const fs_born_job *job, int64_t atom, fs_tally *tally) {
  tally->least[0] = fmin(tally->least[0], job->needed[atom]);
  fs_tally_most(tally, 0, job->model.born_radius[atom]);
}

#endif
