/* A caller's job, checked and turned into views. */
#ifndef FS_JOB_H
#define FS_JOB_H

#include "api/arrays.h"
#include "api/plan.h"
#include "sum/higher.h"

enum { FS_CHARGES, FS_DIPOLES, FS_INPUTS };
enum { FS_THIRD_PARTS = 4 };
enum { FS_HESSIAN_PARTS = 5 }; /* three components each: two parts of `hessian`, three of `hessian_matrix` */

/* What the checks found of one vector. */
typedef struct {
  fs_value_range range[FS_INPUTS];
  bool totalled; /* for a cell's images, which need the sums of the charges and of their magnitudes */
  double scale, net, summed;
} fs_vector_facts;

typedef struct {
  int64_t vectors, rows;
  bool subset, wants_potential, wants_force, wants_energies, wants_virials;               /* on any rank */
  bool wants_field, wants_hessian, wants_third, wants_torque, wants_induced, wants_radii; /* likewise */
  bool has_quadrupoles, has_guess;                                                        /* likewise */
  bool wants_potential_alone;                                                             /* on this one */
  fs_view active;
  fs_vectors input[FS_INPUTS], output[FS_OUTPUTS], hessian[FS_HESSIAN_PARTS], force;
  bool multipolar; /* it is one of multipoles.h, and may have these: */
  fs_vectors quadrupoles[2], induced_guess, third[FS_THIRD_PARTS], torque, induced_dipoles, born_radii;
  bool intermediate; /* as in fs_request */
  fs_higher *higher; /* of one of the sums that such a job takes; or null */
  farsum_part part;
  fs_form form;
  fs_vector_facts *facts; /* [vector], in the plan's memory */
  double *energies, *virials, *energy_terms;
} fs_checked_job;

/* Does all that can refuse the job while the plan still has its earlier results. */
farsum_status fs_check_job(farsum_plan *plan, const farsum_job *job, fs_checked_job *checked);

/* The same for one of the sums that a multipolar job takes. */
farsum_status fs_check_inner_job(farsum_plan *plan, const farsum_job *job, fs_checked_job *checked);

/* A part of those, to be repeated if the plan has since taken up a cell's images. */
farsum_status fs_check_strengths(farsum_plan *plan, const fs_checked_job *checked, int64_t vector);

/* After a wait. If the charges' range was guessed, checks the true one and puts it among the facts; a sum
 * that began with the guess is `wrong` if that would have begun otherwise. */
farsum_status fs_confirm_charges(farsum_plan *plan, const fs_checked_job *checked, bool *wrong);

farsum_status fs_refuse_value(farsum_plan *plan, const char *name, int64_t index, int64_t vector,
                              int64_t vectors);

const char *fs_output_name(int derivative);

/* The three entries that a part has. */
const int *fs_hessian_part(int part);

#endif
