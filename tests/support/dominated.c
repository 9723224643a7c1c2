#include "dominated.h"

#include "molecules.h"

static dominated without_masters(problem p) {
  const dominated d = {p, scratch(p.sources * sizeof(int64_t))};
  for (int64_t i = 0; i < p.sources; i++) d.master[i] = -1;
  return d;
}

dominated new_binaries(geometry shape, charge_law law, int64_t sources, double share, double closest,
                       double furthest) {
  const dominated d = without_masters(new_problem(shape, law, sources, 1));
  generator random = {2};
  for (int64_t i = 0; i + 1 < (int64_t)(share * (double)sources); i += 2) {
    double direction[1][3];
    draw_points(&random, SPHERE, 1, direction);
    const double apart = log_uniform(&random, closest, furthest);
    for (int k = 0; k < 3; k++) d.p.source[i + 1][k] = d.p.source[i][k] + apart * direction[0][k];
    d.master[i] = i + 1, d.master[i + 1] = i;
  }
  return d;
}

dominated new_ringed_stars(int64_t stars, int64_t sources, double radius, double ring_mass) {
  const dominated d = without_masters(new_problem(CUBE, EQUAL, sources, 1));
  generator random = {2};
  move_points(stars, d.p.source, 0.5, 0.25);
  for (int64_t i = 0; i < sources; i++)
    d.p.charge[i] = i < stars ? 1 : ring_mass * (double)stars / (double)sources;
  for (int64_t i = stars; i < sources; i++) {
    const double angle = uniform(&random, 0, 2 * PI), distance = radius * uniform(&random, 0.9, 1.1);
    const double offset[3] = {distance * cos(angle), distance * sin(angle),
                              radius * uniform(&random, -0.01, 0.01)};
    d.master[i] = i % stars;
    for (int k = 0; k < 3; k++) d.p.source[i][k] = d.p.source[d.master[i]][k] + offset[k];
  }
  return d;
}

dominated new_black_holes(geometry shape, int64_t sources, double mass, uint64_t seed) {
  const dominated d = without_masters(new_problem(shape, EQUAL, sources, seed));
  for (int i = 0; i < 2; i++) d.p.charge[i] *= mass, d.master[i] = 1 - i;
  return d;
}

/* The reference leaves those terms out as it would exclusions. */
static truth truth_of_rest(const dominated *d) {
  problem rest = d->p;
  allow_pairs(&rest, rest.sources + d->p.pairs);
  for (int64_t i = 0; i < d->p.pairs; i++)
    add_pair(&rest, d->p.pair[i][0], d->p.pair[i][1], d->p.pair_scale ? d->p.pair_scale[i] : 0);
  for (int64_t i = 0; i < rest.sources; i++)
    if (d->master[i] >= 0 && (d->master[i] < i || d->master[d->master[i]] != i))
      add_pair(&rest, i, d->master[i], 0);
  return find_truth(&rest);
}

void park_on_star(const dominated *d, int64_t count) {
  for (int64_t i = d->p.sources - count; i < d->p.sources; i++) {
    for (int k = 0; k < 3; k++) d->p.source[i][k] = d->p.source[0][k];
    d->p.charge[0] += d->p.charge[i] / 2, d->p.charge[i] /= 2;
    d->master[i] = -1;
  }
}

void check_rest(const dominated *d, const result *r, double tolerance) {
  const int mark = ownership_mark();
  const truth whole = find_truth(&d->p), rest = truth_of_rest(d);
  check_contract(&whole, r, tolerance);
  for (int output = 0; output < outputs_of(r); output++) {
    if (!row_of(r, output, 0)) continue;
    double squares = 0;
    for (int64_t i = 0; i < whole.samples; i++) {
      const bool is_dominated = d->master[target_of(&d->p, whole.index[i])] >= 0;
      const double scale = contract_scale(&(is_dominated ? &rest : &whole)->exact[i], output, tolerance);
      const double allowed = fmax(10 * tolerance * scale, 2e-15 * whole.exact[i].summed[output]);
      squares += fs_square(absolute_error(&whole, r, i, output) / allowed);
    }
    const double used = sqrt(squares / (double)whole.samples);
    CHECK_THAT(used <= 1, "output %d at %.2g: the error of the rest is %.3g times what is allowed", output,
               tolerance, used);
  }
  release_since(mark);
}
