/* Which sums the boxes take, and with what occupancy, near field, order and precision. */
#ifndef FS_BOXES_CHOICE_H
#define FS_BOXES_CHOICE_H

#include "base/tally.h"
#include "math/lattice.h"
#include "sum/engine.h"
#include "sum/higher.h"

/* Up to so many particles get a plain Ewald sum. */
enum { FS_MOST_FOR_EWALD = 300 };

typedef struct {
  bool single_near, single; /* the latter for the expansions, and only with the former */
  int order;
  double near_square; /* as fs_find_near_boxes takes it */
  double exponent;    /* Ewald's terms are cut off at exp(-this) */
} fs_box_choice;

/* How a sum in a cell may go. Ewald's sum takes only charges, and gives no Hessian. Quadrupoles go by boxes
 * however unevenly those are filled, since beside a tree with images they are summed pair by pair. */
typedef enum { FS_BY_ANY_WAY, FS_NOT_BY_EWALD, FS_ONLY_BY_BOXES, FS_BY_TREE } fs_ways;

fs_ways fs_ways_for(const fs_engine *engine, const fs_lattice *lattice, const fs_request *request,
                    fs_form form, bool virial);

static inline int fs_extra_derivatives(fs_form form) { return form.dipoles + form.hessian; }
static inline bool fs_is_general_form(fs_form form) { return fs_extra_derivatives(form) > 0; }

/* Of their highest moments. */
static inline int fs_degree_of_sources(const fs_engine *engine, fs_form form) {
  return engine->higher ? fs_degree_of_higher(engine->higher) : form.dipoles;
}

double fs_box_occupancy(const fs_engine *engine, double tolerance);

/* By the tally of a binning: how many others share a particle's box, in the mean. */
double fs_box_company(const fs_tally *binned, int64_t particles);

/* Particles that gather, as in a drop, want more boxes than even ones: this many times. `fineness` is that of
 * the binning, and is returned if it will do. Infinite if a tree is quicker. */
double fs_box_fineness(const fs_tally *binned, int64_t particles, double even_boxes, double fineness);

double fs_near_square(const fs_engine *engine, double tolerance, fs_form form);
double fs_table_exponent(double tolerance);
double fs_ewald_exponent(const fs_request *request);

/* The estimate is a mean over directions. A site that faces another across their boxes' corners errs by about
 * the order times as much, which counts where the error is that of so few sources that they may all do so.
 * Returns the factor on the variance. */
double fs_alignment(double order, double sources);

/* The count of boxes with targets, a box's radius, its near field's clearance, and the root of
 * fs_squared_gain. */
typedef struct {
  double boxes, radius, clearance, gain;
} fs_box_facts;

/* Sets the first round's order and precision. */
void fs_choose_expansions(const fs_engine *engine, const fs_request *request, fs_box_facts facts,
                          fs_box_choice *choice);

/* Estimated variances, as multiples of what the tolerance allows. */
typedef struct {
  double truncation, rounding;
  double of_table; /* the most that the table's cutoffs may have added to the former */
} fs_box_excess;

/* After a sum of the two that is over 1. False if there is nothing better to try. */
bool fs_improve_box_choice(fs_box_excess excess, bool ewald, fs_box_choice *choice);

/* A choice that was made for one sum says nothing of another kind. */
static inline int fs_kind_of_sum(const fs_request *request) {
  return request->form.dipoles | request->form.hessian << 1 | request->virial << 2 |
         request->mixed_signs << 3;
}

/* What a sum tells the refits after it. */
typedef struct {
  fs_box_choice choice; /* to start from */
  double excess;        /* of that choice in the latest sum, in all */
  double most_swelling; /* as in fs_boxed_points: what the error leaves room for */
  int kind;             /* as fs_kind_of_sum has it */
  int sums;             /* that it was learnt from */
} fs_box_lesson;

typedef struct {
  fs_box_choice choice;
  fs_box_excess excess;
  double swelling;
  bool refitted, retried; /* its bins were kept; it took more than one round */
} fs_box_experience;

/* After a sum that has met its tolerance. */
void fs_learn_box_choice(const fs_request *request, fs_box_experience sum, fs_box_lesson *lesson);

#endif
