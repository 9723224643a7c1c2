#include "molecules/verify.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "molecules/steps.h"
#include "reference/short_range.h"

typedef struct {
  fs_short_check check;
  fs_partners exclusions;
  int32_t atoms;
  const fs_point_charge *atom;    /* in the caller's units */
  const fs_result_double *result; /* [member] */
  double *squared_error;          /* [sample] */
} comparison;

static double scale_of(const comparison *job, int32_t i, int32_t j) {
  const int64_t entry = job->exclusions.offset ? fs_find_partner(&job->exclusions, i, j) : -1;
  return entry < 0 ? 1 : job->exclusions.scale[entry];
}

static void add_well(fs_short_field *field, const double apart[3], long double sigma, long double epsilon,
                     fs_reference_cutoff cutoff) {
  const long double sixth = sigma * sigma * sigma * sigma * sigma * sigma;
  if (epsilon > 0)
    fs_reference_lennard_jones(field, apart, 4 * epsilon * sixth * sixth, 4 * epsilon * sixth, cutoff);
}

static void add_lennard_jones(const comparison *job, int32_t i, int32_t j, const double apart[3],
                              fs_short_field *field) {
  const fs_lennard_jones_terms *terms = job->check.terms;
  const fs_reference_cutoff cutoff = {terms->modifier, terms->start, fs_cutoff_of(terms)};
  const fs_exception pair = {FS_MIN(i, j), FS_MAX(i, j), {0, 0}};
  const fs_exception *own =
      terms->exceptions ? bsearch(&pair, terms->exception, terms->exceptions, sizeof pair, fs_order_of_pairs)
                        : NULL;
  if (own)
    add_well(field, apart, own->well.sigma, own->well.epsilon, (fs_reference_cutoff){.cutoff = INFINITY});
  if (own || fs_length(apart) > 1.01 * cutoff.cutoff || scale_of(job, i, j) == 0) return;
  if (!terms->well) {
    const int64_t entry = (int64_t)terms->type[i] * terms->types + terms->type[j];
    fs_reference_lennard_jones(field, apart, terms->table[0][entry], terms->table[1][entry], cutoff);
    return;
  }
  const long double a = terms->well[i].sigma, b = terms->well[j].sigma;
  add_well(field, apart, terms->combination == FARSUM_GEOMETRIC ? sqrtl(a * b) : (a + b) / 2,
           sqrtl((long double)terms->well[i].epsilon * terms->well[j].epsilon), cutoff);
}

static fs_short_field exact_field(const comparison *job, int32_t i) {
  const fs_short_sum *sum = job->check.sum;
  fs_short_field field = {0};
  for (int32_t j = 0; j < job->atoms; j++) {
    double apart[3];
    if (j == i) continue;
    for (int k = 0; k < 3; k++) apart[k] = job->atom[i].position[k] - job->atom[j].position[k];
    if (job->check.lattice->periodic)
      fs_move(job->check.lattice, fs_nearest_image(job->check.lattice, apart), apart);
    if (job->check.terms)
      add_lennard_jones(job, i, j, apart, &field);
    else
      fs_reference_fast_coulomb(&field, apart, scale_of(job, i, j) * job->atom[j].charge, sum->job.law.split,
                                sum->job.law.cutoff / sum->per_length);
  }
  return field;
}

static void compare_samples(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const comparison *job = context;
  for (int64_t sample = begin; sample < end; sample++) {
    const int64_t member = sample * job->check.sum->job.members.count / job->check.samples;
    const fs_short_field exact =
        exact_field(job, job->check.atom ? job->check.atom[member] : (int32_t)member);
    double error = 0, size = 0;
    for (int k = 0; k < 3; k++) {
      error = hypot(error,
                    (double)(job->check.gradient_unit * job->result[member].gradient[k] - exact.gradient[k]));
      size = hypot(size, (double)exact.gradient[k]);
    }
    job->squared_error[sample] = error == 0 ? 0 : fs_square(error / fmax(size, exact.largest));
  }
}

farsum_status fs_verify_short_sum(const fs_engine *engine, fs_short_check check, fs_buffer room[2],
                                  double *error) {
  const fs_pair_sum *sum = &check.sum->job;
  const size_t atoms = engine->particles, of_atoms = atoms * sizeof(fs_point_charge),
               of_results = sum->members.count * sizeof *sum->result;
  check.samples = FS_MIN(check.samples, sum->members.count);
  FS_TRY(fs_reserve(fs_arena_of(engine), &room[0], of_atoms));
  FS_TRY(
      fs_reserve(&engine->context->host, &room[1], of_atoms + of_results + check.samples * sizeof(double)));
  fs_atom_gathering gathering = {sum->atoms, sum->members.parameter[0], room[0].data};
  if (check.terms) gathering.charges.count = 0;
  gathering.atoms.scale /= check.sum->per_length;
  fs_point_charge *atom = room[1].data;
  fs_result_double *result = (fs_result_double *)(atom + atoms);
  FS_TRY(FS_RUN_STEP(engine, fs_gather_atom, &gathering, (int64_t)atoms));
  FS_TRY(fs_copy(engine, atom, room[0].data, of_atoms));
  FS_TRY(fs_copy(engine, result, sum->result, of_results));
  comparison job = {
      check, engine->host_partners, (int32_t)atoms, atom, result, (double *)(result + sum->members.count)};
  fs_watched_for(&engine->context->progress, engine->context->threads, check.samples, 4, compare_samples,
                 &job);
  FS_TRY(fs_unless_cancelled(engine));
  double squares = 0;
  for (int64_t sample = 0; sample < check.samples; sample++) squares += job.squared_error[sample];
  *error = sqrt(squares / (double)check.samples);
  return FARSUM_OK;
}
