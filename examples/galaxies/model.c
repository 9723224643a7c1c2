/* Two exponential discs in Plummer haloes, on a parabolic orbit. Both spin with it, which draws long tails.
 * Each has a nucleus: a black hole, and a few stars that orbit it fifty times as fast as those of the disc.
 */
#include "galaxies.h"

static const double pi = 3.14159265358979323846;
static const double disc_mass = 0.12, disc_scale = 0.8, disc_edge = 3.4, disc_thickness = 0.04;
static const double hole_mass = 0.04, cusp_mass = 0.01, cusp_edge = 0.06, nuclear_softening = 0.011;
static const double halo_mass = 0.83;
static const double star_share = 0.74, cusp_share = 0.01; /* of the bodies */
static const double separation = 12, pericentre = 3.8;

/* In (0, 1), by a linear congruential generator modulo 2^64. */
static double uniform(uint64_t *state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return ((double)(*state >> 12) + 0.5) * 0x1p-52;
}

static double normal(uint64_t *state) {
  const double radius = sqrt(-2 * log(uniform(state)));
  return radius * cos(2 * pi * uniform(state));
}

static void point_anywhere(uint64_t *state, double size, double v[3]) {
  const double z = 2 * uniform(state) - 1, angle = 2 * pi * uniform(state);
  v[0] = size * sqrt(1 - z * z) * cos(angle);
  v[1] = size * sqrt(1 - z * z) * sin(angle);
  v[2] = size * z;
}

/* Turns a body about the x, y or z axis. */
static void turn(body *one, int axis, double angle) {
  const int a = (axis + 1) % 3, b = (axis + 2) % 3;
  double *vectors[] = {one->position, one->velocity};
  for (int i = 0; i < 2; i++) {
    double *v = vectors[i], old = v[a];
    v[a] = old * cos(angle) - v[b] * sin(angle);
    v[b] = old * sin(angle) + v[b] * cos(angle);
  }
}

/* In a Plummer sphere the speed over the escape speed, q, has the density q^2 (1 - q^2)^3.5, below 0.1. */
static body dark_matter(uint64_t *state) {
  body one = {0};
  const double radius = 1 / sqrt(pow(0.99 * uniform(state), -2.0 / 3) - 1);
  double q = uniform(state);
  while (0.1 * uniform(state) > q * q * pow(1 - q * q, 3.5)) q = uniform(state);
  point_anywhere(state, radius, one.position);
  point_anywhere(state, q * sqrt(2 / hypot(1, radius)), one.velocity);
  return one;
}

static double exponential_mass_within(double radius) {
  return 1 - (1 + radius / disc_scale) * exp(-radius / disc_scale);
}

/* On a nearly circular orbit. The disc is light enough to count as a sphere for that. */
static body star(uint64_t *state) {
  double radius = INFINITY;
  while (radius > disc_edge) {
    radius = -disc_scale * log(uniform(state));
    radius -= disc_scale * log(uniform(state));
  }
  const double within = hole_mass + cusp_mass + halo_mass * pow(radius / hypot(1, radius), 3) +
                        disc_mass * exponential_mass_within(radius) / exponential_mass_within(disc_edge);
  const double speed = sqrt(within / radius), dispersion = 0.06 * exp(-0.5 * radius / disc_scale);
  body one = {.position = {radius, 0, disc_thickness * normal(state)},
              .velocity = {0, speed, 0},
              .birth_radius = radius};
  for (int k = 0; k < 3; k++) one.velocity[k] += dispersion * normal(state);
  turn(&one, 2, 2 * pi * uniform(state));
  return one;
}

/* On an eccentric orbit around the hole. */
static body cusp_star(uint64_t *state) {
  body one = {.birth_radius = cusp_edge * (0.25 + 0.75 * uniform(state))};
  point_anywhere(state, one.birth_radius, one.position);
  point_anywhere(state, (0.5 + 0.7 * uniform(state)) * sqrt(hole_mass / one.birth_radius), one.velocity);
  return one;
}

/* Of the bodies from `first` on, every other. `side` is 1 or -1: the two galaxies mirror each other about
 * their centre of mass. */
static void make_galaxy(body *first, int count, double side, double inclination, uint64_t *state) {
  const int stars = (int)(star_share * count), cusp = 1 + (int)(cusp_share * count),
            dark = count - stars - cusp - 1;
  const double spacing = cbrt(5e4 / count);
  const double speed = sqrt(4 / separation), across = sqrt(4 * pericentre) / separation;
  for (int i = 0; i < count; i++) {
    body *one = &first[2 * (int64_t)i];
    if (i == 0) {
      *one = (body){.mass = hole_mass, .softening = nuclear_softening};
    } else if (i <= cusp) {
      *one = cusp_star(state), one->mass = cusp_mass / cusp, one->softening = nuclear_softening;
    } else if (i <= cusp + stars) {
      *one = star(state), one->mass = disc_mass / stars, one->softening = 0.03 * spacing;
    } else {
      *one = dark_matter(state), one->mass = halo_mass / dark, one->softening = 0.06 * spacing;
    }
    turn(one, 0, inclination);
    one->position[0] += side * separation / 2;
    one->velocity[0] -= side * sqrt(speed * speed - across * across) / 2;
    one->velocity[1] += side * across / 2;
  }
}

void make_galaxies(body *bodies, int count) {
  uint64_t state = 1;
  make_galaxy(bodies, count - count / 2, 1, 0.15, &state);
  make_galaxy(bodies + 1, count / 2, -1, -0.7, &state);
}
