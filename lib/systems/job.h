/* What a round over many small systems works on. Their particles lie system after system, in the caller's
 * units, and within a system in the caller's order. */
#ifndef FS_SYSTEMS_JOB_H
#define FS_SYSTEMS_JOB_H

#include "boxes/pairs.h"
#include "boxes/screening.h"
#include "systems/series.h"

enum {
  FS_SYSTEM_TEAM = 32,  /* items to a system, in a step that goes over its particles */
  FS_TILE_TARGETS = 64, /* of one system, which a kernel takes together */
  FS_RUN_WAVES = 8
};

typedef struct {
  int32_t first, count;
  double width;     /* of the box around its particles, along the directions that do not repeat */
  double longest;   /* softening length */
  double centre[3]; /* in open space */
} fs_system;

typedef enum {
  FS_PLAIN_IN_FLOAT, /* charges in open space, without exclusions, a Hessian or a virial */
  FS_PLAIN_IN_DOUBLE,
  FS_OPEN_PAIRS, /* any other sum there */
  FS_IMAGE_PAIRS,
  FS_NO_ROWS, /* the subset has none of it */
  FS_SERIAL   /* it is left to a plan of its own */
} fs_system_way;

/* One system's part in a round. Its way may change once its strengths have been seen. */
typedef struct {
  int32_t system, first, count;
  fs_system_way way;
  int64_t first_tile, first_run;
} fs_system_task;

/* How a periodic system is summed. A wire has no waves, and no cutoff. */
typedef struct {
  fs_split split;
  double exponent, cutoff, wave_cutoff;
  double last_axis;            /* turns of the last axis's first wave, in a unit of that coordinate */
  int32_t images[3], turns[2]; /* of each source along each edge; and the most of a wave */
  int32_t runs_in_a_line;
  int32_t tail; /* a wire's level */
  double close; /* the distance within which a pair is summed with care */
  /* The potential's expected errors, over the strengths' root sum of squares, their sum, and the target's. */
  double scattered, coherent, own, rounding;
  double steepness; /* what a derivative multiplies those by */
  double slack;     /* a term's relative error from the rounding of the coordinates */
} fs_periodic_task;

typedef struct {
  double net, summed, squares;   /* the last two of |q| + steepness |d| */
  double per_length, per_charge; /* for a sum in float */
} fs_system_strengths;

/* Waves that follow each other along the last axis. */
typedef struct {
  int32_t count;
  double turns[3], at[3];             /* of the first: in a unit of each coordinate, and its wave vector */
  fs_complex amplitude[FS_RUN_WAVES]; /* each one's part of the potential at the system's first particle */
  fs_hessian strain;
} fs_wave_run;

typedef struct {
  double doubt; /* the squared relative error to expect; infinite if a result is not finite */
  double energy, largest[FS_DERIVATIVES];
  fs_hessian by_strain;
  fs_system_way way;
} fs_system_outcome;

/* What all steps know of the particles. */
typedef struct {
  fs_point_copy copy;
  double *fraction[3];   /* along the edges from its system's first particle, wrapped; null if none repeat */
  const int32_t *source; /* [place]: the caller's index */
  const fs_lattice *lattice; /* [system], or one for all */
  bool own_cells;
  int law;
} fs_sorted_systems;

typedef struct fs_system_sum {
  fs_sorted_systems sorted;
  const fs_system *system;
  fs_partners partners; /* by the caller's indices */
  const double *charge, *dipole[3];
  const int32_t *copies; /* as in fs_rows */

  int32_t tasks;
  int64_t tiles, runs;
  unsigned ways; /* a bit for each that may occur */
  fs_system_task *task;
  const fs_periodic_task *periodic; /* [task] */
  fs_system_strengths *strengths;   /* likewise */
  fs_system_outcome *outcome;       /* likewise */

  fs_wave_run *run;
  double *step[2];       /* [place]: the phase of the last axis's first wave */
  char *sites, *reaches; /* staged for the plain ways; each system's start where they would in double */

  fs_result_double *results;
  fs_hessian *hessians, *strain; /* [place]; either may be null */
  float *doubt;                  /* [place] */

  fs_smooth_part smooth;
  fs_wire_tail tail[FS_TAIL_LEVELS];
} fs_system_sum;

/* Inlined, these would crowd a kernel's registers. */
#ifdef __CUDACC__
#define FS_SELDOM static __host__ __device__ __noinline__ __attribute__((unused))
#else
#define FS_SELDOM static __attribute__((noinline, unused))
#endif

FS_SHARED const fs_lattice *fs_system_lattice(const fs_sorted_systems *sorted, int32_t system) {
  return sorted->lattice + (sorted->own_cells ? system : 0);
}

FS_SHARED fs_particles fs_particles_in(const fs_sorted_systems *sorted, int32_t system) {
  const fs_lattice *lattice = fs_system_lattice(sorted, system);
  const fs_particles all = {
      *lattice,    fs_surely_nearest(lattice),  1, sorted->copy, NULL, {NULL, NULL, NULL}, 0,
      sorted->law, {NULL, NULL, NULL, 0, NULL}, 0, NULL};
  return all;
}

FS_SHARED bool fs_has_general_form(const fs_system_sum *job) { return job->dipole[0] || job->hessians; }

FS_SHARED int32_t fs_rows_at(const fs_system_sum *job, int32_t place) {
  return job->copies ? job->copies[place] : 1;
}

FS_SHARED void fs_dipole_at(const fs_system_sum *job, int32_t place, double dipole[3]) {
  FS_UNROLL for (int k = 0; k < 3; k++) dipole[k] = job->dipole[0] ? job->dipole[k][place] : 0;
}

/* The task that has this tile, or this run. */
FS_SHARED int32_t fs_find_task(const fs_system_sum *job, int64_t item, bool run) {
  int32_t low = 0;
  for (int32_t end = job->tasks; end - low > 1;) {
    const int32_t middle = (low + end) / 2;
    if ((run ? job->task[middle].first_run : job->task[middle].first_tile) <= item)
      low = middle;
    else
      end = middle;
  }
  return low;
}

FS_SHARED int64_t fs_runs_of(const fs_periodic_task *task) {
  return (int64_t)(task->turns[0] + 1) * (2 * task->turns[1] + 1) * task->runs_in_a_line;
}

#endif
