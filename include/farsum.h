/* farsum: sums of 1/r interactions by the fast multipole method.
 *
 *   potential(x) = sum over j of q_j / |x - x_j| + d_j . (x - x_j) / |x - x_j|^3,  and its derivatives.
 *
 * A pair at exactly zero distance contributes nothing. doc/api.md is the manual.
 * SPDX-License-Identifier: BSD-3-Clause */
#ifndef FARSUM_H
#define FARSUM_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FARSUM_VERSION_MAJOR 0
#define FARSUM_VERSION_MINOR 1
#define FARSUM_VERSION_PATCH 0

/* Limits. Later releases may widen them. */
#define FARSUM_MAX_COUNT 1000000000 /* of sources, and of targets; over MPI, on each rank */
#define FARSUM_MAX_ORDER 63
#define FARSUM_MIN_TOLERANCE 1e-12
#define FARSUM_MAX_TOLERANCE 1e-2

/* Enumerators keep their values in every release; new ones are added at the end. */
typedef enum farsum_status {
  FARSUM_OK = 0,
  FARSUM_ERROR_NULL = 1,           /* a required pointer is null */
  FARSUM_ERROR_COUNT = 2,          /* a count is negative or above FARSUM_MAX_COUNT */
  FARSUM_ERROR_NOT_FINITE = 3,     /* an input is NaN or infinite */
  FARSUM_ERROR_TOLERANCE = 4,      /* out of range, or too fine for a float output */
  FARSUM_ERROR_ORDER = 5,          /* the expansion order is out of range */
  FARSUM_ERROR_OPTION = 6,         /* any other option is out of range */
  FARSUM_ERROR_ARRAY = 7,          /* an array's description is invalid or misaligned */
  FARSUM_ERROR_SEQUENCE = 8,       /* the call needs another one before it */
  FARSUM_ERROR_NO_DEVICE = 9,      /* no such GPU, or the library was built without CUDA */
  FARSUM_ERROR_POINTER = 10,       /* an array is not in the memory that its description names */
  FARSUM_ERROR_OUT_OF_MEMORY = 11, /* on the host or the device */
  FARSUM_ERROR_DEVICE = 12,        /* CUDA reported a failure */
  FARSUM_ERROR_RANGE = 13,         /* the input's dynamic range, or a result, is past the limits */
  FARSUM_ERROR_ACCURACY = 14,      /* the tolerance cannot be met on this input */
  FARSUM_ERROR_VALUE = 15,         /* a negative length, an index of no particle, or exclusions that clash */
  FARSUM_ERROR_CELL = 16,       /* the periodic cell is singular, or does not suit the points or softening */
  FARSUM_ERROR_NET_CHARGE = 17, /* no longer returned */
  FARSUM_ERROR_MPI = 18,        /* MPI is not running, the communicator is unsuitable, or a transfer failed */
  FARSUM_ERROR_CANCELLED = 19,  /* by the callback of farsum_set_progress */
  FARSUM_ERROR_CONVERGENCE = 20 /* of the induced dipoles of farsum_molecules.h */
} farsum_status;

typedef enum farsum_method { FARSUM_FMM = 0, FARSUM_TREECODE = 1, FARSUM_DIRECT = 2 } farsum_method;

typedef enum farsum_backend {
  FARSUM_BACKEND_AUTO = 0,
  FARSUM_BACKEND_CPU = 1,
  FARSUM_BACKEND_CUDA = 2
} farsum_backend;

/* The integers are for indices only. */
typedef enum farsum_type {
  FARSUM_DOUBLE = 0,
  FARSUM_FLOAT = 1,
  FARSUM_INT64 = 2,
  FARSUM_INT32 = 3
} farsum_type;

typedef enum farsum_memory { FARSUM_HOST = 0, FARSUM_DEVICE = 1 } farsum_memory;

/* With a length e, the first two give a potential of 1 / e at zero distance. */
typedef enum farsum_softening {
  FARSUM_SPLINE = 0,  /* GADGET's cubic spline: exactly 1 / r beyond 2.8 e */
  FARSUM_PLUMMER = 1, /* 1 / sqrt(r^2 + e^2) */
  FARSUM_GAUSSIAN = 2 /* Gaussian charges of widths s1 and s2: erf(r / sqrt(2 (s1^2 + s2^2))) / r */
} farsum_softening;

/* An array that the library reads. Zero is every field's default, so {xyz} describes packed doubles on the
 * host. The library keeps no pointer into an array after the call that was given it. */
typedef struct farsum_input {
  const void *data; /* the first particle's value, or its x component */
  farsum_type type;
  farsum_memory memory;
  int64_t stride;           /* bytes from one particle to the next; 0 means packed */
  const void *y, *z;        /* the first particle's y and z, if they are arrays of their own; else null */
  int64_t component_stride; /* without y and z: bytes from one component to the next; 0 means packed */
  int64_t vector_stride;    /* bytes from one charge vector to the next; 0 means packed */
  int64_t reserved[4];      /* must be zero */
} farsum_input;

/* An array that the library writes, described in the same way. */
typedef struct farsum_output {
  void *data;
  farsum_type type;
  farsum_memory memory;
  int64_t stride;
  void *y, *z;
  int64_t add; /* nonzero: add to what the array holds */
  int64_t component_stride, vector_stride;
  int64_t reserved[4]; /* must be zero */
} farsum_output;

/* The version of the library that is running, such as "0.1.0". */
const char *farsum_version(void);

/* What a status means, in general words. farsum_message names the particular cause. */
const char *farsum_status_text(farsum_status status);

/* How many GPUs the CUDA back end can use: 0 without a driver or in a build without CUDA. */
int farsum_device_count(void);

/* One call: potential (n) and gradient (n x 3) at n sources, from packed host arrays. Either output may be
 * null. */
farsum_status farsum_sum(int64_t n, const double *positions, const double *charges, double tolerance,
                         double *potential, double *gradient);

/* A plan holds options, a tree and working memory. One thread uses it at a time; plans are independent. */
typedef struct farsum_plan farsum_plan;

farsum_status farsum_plan_create(farsum_plan **plan);
void farsum_plan_destroy(farsum_plan *plan); /* null is allowed */

/* Why the plan's latest call failed; empty if it did not. Valid until the plan's next call. */
const char *farsum_message(const farsum_plan *plan);

/* Options that apply from the next evaluation on. A refused value leaves the old one in force. */

/* The error to be met; default 1e-6. Ends a fixed order. */
farsum_status farsum_set_tolerance(farsum_plan *plan, double tolerance);
/* Degrees 0 to `order` everywhere, in arithmetic of type `precision`, with no error control. */
farsum_status farsum_set_order(farsum_plan *plan, int order, farsum_type precision);
/* Multiplies every output; default 1. */
farsum_status farsum_set_prefactor(farsum_plan *plan, double prefactor);
/* Host threads; 0, the default, takes OpenMP's. */
farsum_status farsum_set_threads(farsum_plan *plan, int threads);
/* The cudaStream_t on which device work is ordered; default null, CUDA's default stream. */
farsum_status farsum_set_stream(farsum_plan *plan, void *stream);
/* Measure the error at this many targets, and recompute a result that misses the tolerance; default 0. */
farsum_status farsum_set_verify(farsum_plan *plan, int64_t samples);
/* Nonzero: stop adapting to the charges, so that the result is linear in them. */
farsum_status farsum_set_frozen(farsum_plan *plan, int frozen);

/* Nonzero: the tolerance also bounds each output's relative L2 error. */
farsum_status farsum_set_l2_bound(farsum_plan *plan, int bounded);

/* Nonzero: later points are the same particles in the same order, and have moved a little. The plan keeps
 * what it can of the step before, and builds anew when it has to. The tolerance holds whatever the points
 * are, but the bits then depend on the earlier ones. */
farsum_status farsum_set_refit(farsum_plan *plan, int refit);

/* Options that shape the tree. Changing one discards the plan's points. */

farsum_status farsum_set_method(farsum_plan *plan, farsum_method method);
farsum_status farsum_set_backend(farsum_plan *plan, farsum_backend backend);
/* The CUDA device's number; -1, the default, takes the caller's current device. */
farsum_status farsum_set_device(farsum_plan *plan, int device);
/* Cells with more particles than this are split; 0, the default, leaves it to the library. */
farsum_status farsum_set_leaf_size(farsum_plan *plan, int leaf_size);
/* Where the CUDA back end builds its tree; default FARSUM_DEVICE. */
farsum_status farsum_set_tree_builder(farsum_plan *plan, farsum_memory where);

/* The softening's kernel, and the length of every particle that is not given its own; default spline and 0.
 */
farsum_status farsum_set_softening(farsum_plan *plan, farsum_softening kernel, double length);
/* How many charge vectors the tree is tuned for; default 1. Any number may still be summed. */
farsum_status farsum_set_expected_vectors(farsum_plan *plan, int64_t vectors);

/* Makes the sum periodic along the lattice vectors, the rows of `cell`, that have a nonzero flag in
 * `periodic`; the other rows are ignored. Null flags mean all three, and a null cell, the default, open
 * space. With three, the sum is Ewald's with tin-foil boundaries, and a uniform background neutralises a net
 * charge. A slab or a wire has no background. Far from a slab of area A the potential tends to
 * -(2 pi / A) sum q |z|, and far from a wire of period L to -(2 / L) sum q ln(rho / L). */
farsum_status farsum_set_cell(farsum_plan *plan, const double cell[9], const int periodic[3]);
/* Multiplies the pair of sources first[k] and second[k], on its nearest image, by scales[k], or by 0 if that
 * is null. The arrays are on the host. The pairs replace any before, and stay while the points move. */
farsum_status farsum_set_exclusions(farsum_plan *plan, int64_t count, const farsum_input *first,
                                    const farsum_input *second, const farsum_input *scales);

/* Copies the positions and builds the tree, in the memory of the previous one. With `targets` null the
 * results are at the sources, and `n_targets` must be 0. */
farsum_status farsum_set_points(farsum_plan *plan, int64_t n_sources, const farsum_input *sources,
                                int64_t n_targets, const farsum_input *targets);

/* The same, with a softening length for each source and each separate target; null gives them the plan's. A
 * pair uses the larger of its two, but Gaussians' widths add in quadrature. With any length above zero a
 * particle skips only itself, by index. */
farsum_status farsum_set_softened_points(farsum_plan *plan, int64_t n_sources, const farsum_input *sources,
                                         const farsum_input *source_lengths, int64_t n_targets,
                                         const farsum_input *targets, const farsum_input *target_lengths);

/* Independent systems, which are summed at once and do not act on each other. Zero is every field's default.
 */
typedef struct farsum_batch {
  int64_t n_systems, n_sources;
  const farsum_input *sources;
  const farsum_input *systems;        /* each source's, from 0, in any order; a system may be empty */
  const farsum_input *source_lengths; /* as in farsum_set_softened_points */
  const double *cells;  /* [n_systems][3][3], on the host; null gives every system the plan's cell, if any */
  const int *periodic;  /* [n_systems][3], as in farsum_set_cell; a system without a flag is in open space */
  int64_t reserved[13]; /* must be zero */
} farsum_batch;

/* In place of farsum_set_points. Charges, exclusions, subsets and outputs count through all the sources, and
 * a job gets an energy and a virial for each system. Each system meets the tolerance by itself. */
farsum_status farsum_set_batch(farsum_plan *plan, const farsum_batch *batch);

/* Sums over the sources with these charges. Either output may be null. A failure writes no output. */
farsum_status farsum_evaluate(farsum_plan *plan, const farsum_input *charges, const farsum_output *potential,
                              const farsum_output *gradient);

/* All that one evaluation can read and write. Zero is every field's default, and a null array is absent. */
typedef struct farsum_job {
  const farsum_input *charges, *dipoles; /* at least one of them, or quadrupoles */
  int64_t vectors; /* independent sets of charges and dipoles, each with its own outputs; 0 means 1 */
  const farsum_input
      *active; /* indices of the targets wanted, in any order; the outputs have a row for each */
  int64_t n_active;
  const farsum_output *potential, *gradient;
  const farsum_output *hessian;        /* six components: xx, yy, zz, xy, xz, yz */
  const farsum_output *hessian_matrix; /* the same as nine, row by row */
  /* On the host. Without a batch there is one system. */
  double *energies; /* [vectors][systems]: as farsum_energy defines them */
  double *virials;  /* [vectors][systems][3][3]: minus the energy's derivative by strain */
  /* The rest is for one system on one rank, and mostly for farsum_molecules.h, whose terms count in the
   * energies and virials too. */
  const farsum_output *force;      /* on the sources, of all terms */
  double *energy_terms;            /* [vectors][FARSUM_TERMS], on the host */
  int64_t part;                    /* a farsum_part */
  const farsum_input *quadrupoles; /* half the second moments, in a Hessian's order; the trace is ignored */
  const farsum_output
      *third; /* derivatives of the potential: xxx, yyy, zzz, xxy, xxz, xyy, yyz, xzz, yzz, xyz */
  const farsum_output *torque;       /* on the dipoles and quadrupoles */
  const farsum_input *induced_guess; /* where the search for the induced dipoles starts */
  const farsum_output *induced_dipoles, *born_radii;
  int64_t reserved[6]; /* must be zero */
} farsum_job;

/* The general form of farsum_evaluate. Bad input writes no output. A sum that fails (FARSUM_ERROR_RANGE and
 * FARSUM_ERROR_ACCURACY), or a lack of memory, leaves the vectors before it written. */
farsum_status farsum_run(farsum_plan *plan, const farsum_job *job);

/* Half the sum of charge times potential and of dipole times gradient, for the latest vector summed. That
 * must have been at all the sources. Of a batch it is the total. */
farsum_status farsum_energy(farsum_plan *plan, double *energy);

/* What a plan did in its latest farsum_set_points and evaluation. Of several vectors, times add up, pairs are
 * those of one, and the rest is the largest. */
typedef enum farsum_report_item {
  FARSUM_REPORT_BACKEND = 0,   /* a farsum_backend: CPU or CUDA */
  FARSUM_REPORT_METHOD = 1,    /* a farsum_method: DIRECT also where that was chosen for a small input */
  FARSUM_REPORT_ORDER = 2,     /* the highest degree kept */
  FARSUM_REPORT_PRECISION = 3, /* a farsum_type: that of the expansions */
  FARSUM_REPORT_LEVELS = 4,
  FARSUM_REPORT_LEAVES = 5,
  FARSUM_REPORT_P2P_PAIRS = 6,   /* (target, source) pairs */
  FARSUM_REPORT_M2L_PAIRS = 7,   /* (cell, cell) pairs */
  FARSUM_REPORT_M2P_PAIRS = 8,   /* (target, cell) pairs */
  FARSUM_REPORT_P2L_PAIRS = 9,   /* (cell, source) pairs */
  FARSUM_REPORT_PASSES = 10,     /* times the sum was computed: above 1 if the error control asked for more */
  FARSUM_REPORT_RECOMPUTED = 11, /* times that verification found a miss */
  FARSUM_REPORT_ESTIMATED_ERROR = 12, /* the error control's own estimate; NaN if it did not run */
  FARSUM_REPORT_POTENTIAL_ERROR = 13, /* measured by verification; NaN without it */
  FARSUM_REPORT_GRADIENT_ERROR = 14,
  FARSUM_REPORT_HOST_BYTES = 15,
  FARSUM_REPORT_DEVICE_BYTES = 16,
  FARSUM_REPORT_ALLOCATIONS = 17,  /* since the plan was created */
  FARSUM_REPORT_TREE_SECONDS = 18, /* all of farsum_set_points */
  FARSUM_REPORT_LOAD_SECONDS = 19, /* checking and sorting the charges */
  FARSUM_REPORT_OPERATOR_SECONDS = 20,
  FARSUM_REPORT_P2P_SECONDS = 21,
  FARSUM_REPORT_P2M_SECONDS = 22,
  FARSUM_REPORT_M2M_SECONDS = 23,
  FARSUM_REPORT_CONTROL_SECONDS = 24, /* error control */
  FARSUM_REPORT_M2L_SECONDS = 25,
  FARSUM_REPORT_P2L_SECONDS = 26,
  FARSUM_REPORT_L2L_SECONDS = 27,
  FARSUM_REPORT_L2P_SECONDS = 28,
  FARSUM_REPORT_M2P_SECONDS = 29,
  FARSUM_REPORT_VERIFY_SECONDS = 30,
  FARSUM_REPORT_STORE_SECONDS = 31,     /* writing the outputs */
  FARSUM_REPORT_SOFTENING_SECONDS = 32, /* softening pairs beyond the near field */
  FARSUM_REPORT_SOFTENING_PAIRS = 33,   /* (target, source or cell) pairs in that phase */
  FARSUM_REPORT_HESSIAN_ERROR = 34,     /* measured by verification; NaN without it, or without a Hessian */
  FARSUM_REPORT_IMAGES = 35,            /* sources in the tree that stand for a periodic cell's images */
  FARSUM_REPORT_IMAGE_SECONDS = 36,     /* their charges, and the field of the images beyond them */
  FARSUM_REPORT_EXCLUSION_SECONDS = 37,
  FARSUM_REPORT_DEVICE = 38,         /* the CUDA device's number; -1 on the CPU */
  FARSUM_REPORT_OWNED_POINTS = 39,   /* sources and separate targets that this rank works on (farsum_mpi.h) */
  FARSUM_REPORT_HALO_POINTS = 40,    /* other ranks' sources that it holds beside them */
  FARSUM_REPORT_HALO_CELLS = 41,     /* other ranks' cells of which it holds only the multipoles */
  FARSUM_REPORT_BYTES_RECEIVED = 42, /* from other ranks */
  FARSUM_REPORT_HALO_BYTES = 43,     /* those among them that brought the halo */
  FARSUM_REPORT_EXCHANGE_SECONDS = 44,  /* in MPI, waiting included; a part of the phases' times */
  FARSUM_REPORT_REFITS = 45,            /* moves since the points were last sorted anew */
  FARSUM_REPORT_SERIAL_SYSTEMS = 46,    /* of a batch, that were summed one after another */
  FARSUM_REPORT_SHORT_RANGE_ERROR = 47, /* measured, of the terms in farsum_molecules.h; else NaN */
  FARSUM_REPORT_ITERATIONS = 48         /* sums that the induced dipoles took */
} farsum_report_item;

/* Waits for the plan's device work if the item needs it. */
farsum_status farsum_report(farsum_plan *plan, farsum_report_item item, double *value);

/* An item's name, such as "p2p_seconds"; null past the last item. */
const char *farsum_report_name(farsum_report_item item);

/* Hears that a sum is in the phase whose time is this item, and has done this share of it, from 0 to 1.
 * Phases may recur. It must not use the plan. Returning nonzero ends the sum with FARSUM_ERROR_CANCELLED. */
typedef int farsum_progress(void *data, farsum_report_item phase, double done);

/* Has a long sum call this up to ten times a second, on the thread that asked for the sum; default null. */
farsum_status farsum_set_progress(farsum_plan *plan, farsum_progress *callback, void *data);

#ifdef __cplusplus
}
#endif
#endif
