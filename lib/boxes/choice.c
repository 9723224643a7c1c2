/* The numbers here decide what a sum costs, and not whether it is right. bench/boxes.py shows the rounds that
 * they lead to. */
#include "boxes/choice.h"

#include "boxes/bins.h"
#include "control/policy.h"

/* Float is tried down to these. Near its limit it fails for most crystals, and the noise in their energy
 * stalls a line search. Charges of one sign cancel a hundredfold against their background. */
#define FINEST_IN_FLOAT 0.999e-5
#define FINEST_FOR_BOTH_SIGNS 1.999e-5
#define FINEST_FOR_ONE_SIGN 0.999e-4

/* Steeper terms magnify the rounding of positions. By the sources' degree, in a general sum. */
static const double finest_for_degree[] = {0.999e-4, 0.999e-4, 0.999e-4, 2.5e-4};

/* A long cell magnifies the rounding of its monopoles. */
#define FINEST_OVER_GAIN 1e-6

/* Errors over exp(-exponent). A table's exponent must be larger still, as it is made for the boxes' centres.
 */
#define EWALD_ERROR 25.0
#define EWALD_VIRIAL_ERROR 100.0
#define TABLE_ERROR 10.0
#define TABLE_SLACK 1.3

/* Past this exponent, what Ewald's sum omits is below a double's rounding. */
#define LAST_EXPONENT 42.0

/* Of the variance that the tolerance allows: what a table that had to be made finer is left with. */
#define TABLE_AIM 0.1

/* The near field may cost so many times the far one, and one box hold so many times a typical one. */
enum { MOST_IMBALANCE = 3, MOST_IN_A_BOX = 32 };

/* A tree costs so many times the boxes of even particles, and its images as much as so many particles. */
#define COST_OF_TREE 6.0
#define COST_OF_IMAGES 3e5

/* The vacuum around a wire triples their cost. Without a virial a tree is then quicker, unless so few points
 * leave a GPU idle. */
enum { WIRE_ON_DEVICE = 300000 };

/* Boxes that are mostly empty take far more memory than a tree. */
#define MOST_FINER_BOXES 5e5

/* Below this the top power of equal masses is that of a uniform cube, which says little of the error. */
enum { LOWEST_ORDER = 6 };

/* An error that takes more than this to mend comes from a dominant source, which a tree sets aside. */
enum { MOST_ADDED_DEGREES = 6, MOST_ADDED_EXPONENT = 15 };

/* Near fields of 27, 81, 123 and 179 cubes. In water the estimated error is `error` times `decay` to the
 * power of the order. Each serves until the next is quicker, at `last_order`. */
typedef struct {
  double square, boxes, clearance, error, decay, last_order;
} near_field;

static const near_field near_fields[] = {{3.5, 27, 1.5, 0.25, 0.48, 12.5},
                                         {7, 81, 2.12, 0.15, 0.335, 17},
                                         {9.5, 123, 2.53, 0.15, 0.282, 18},
                                         {12.5, 179, 2.91, 0.15, 0.246, FS_HIGHEST_BOX_ORDER}};

/* Of the tolerance, for the first estimate. */
#define AIM 0.85

/* Of the variance that the tolerance allows, for a refit's estimate. A degree is dropped if that leaves room
 * for the particles' reach to grow by the second. */
#define REFIT_AIM 0.9
#define ROOM_TO_SWELL 1.2

/* In sums. The choice is then made afresh, as a type that was widened has no other way back. */
enum { LONGEST_LESSON = 500 };

/* The power of `decay` by which one degree changes an estimated variance, at most. */
#define DEGREE_IN_VARIANCE 1.6

/* Over the root of the boxes: how far the estimate scatters. A degree to spare costs less than another round.
 */
#define SCATTER 12.0

/* Without exclusions the particles are more often a crystal, whose estimate is so many times a liquid's. */
#define CRYSTAL_OVER_WATER 2.3

/* Of the leading ones, in fs_alignment. bench/boxes.py puts crystals on the corners. */
#define FEW_SOURCES 8.0

/* Below so many the estimate is more cautious, and pairs are cheap beside the table. */
#define FEW_PARTICLES 6000.0

/* A dipole's error, or a Hessian's, over a plain one. */
#define EACH_DERIVATIVE 3.0
#define OF_OCTUPOLES 2.0 /* over that */

static double harder_by(fs_form form) { return fs_power(EACH_DERIVATIVE, fs_extra_derivatives(form)); }

static double degrees_for(const fs_engine *engine, const near_field *near, double tolerance, double slower) {
  const double error = near->error * (engine->excludes ? 1 : CRYSTAL_OVER_WATER);
  return log(AIM * tolerance / error) / log(near->decay * slower);
}

static const near_field *near_field_for(const fs_engine *engine, double tolerance) {
  const near_field *near = near_fields;
  while (near->last_order < FS_HIGHEST_BOX_ORDER &&
         degrees_for(engine, near, tolerance / (1 + FEW_PARTICLES / (double)engine->whole.particles), 1) >
             near->last_order)
    near++;
  return near;
}

static const near_field *near_field_of(const fs_box_choice *choice) {
  const near_field *near = near_fields;
  while (near->square < choice->near_square) near++;
  return near;
}

fs_ways fs_ways_for(const fs_engine *engine, const fs_lattice *lattice, const fs_request *request,
                    fs_form form, bool virial) {
  const bool tree_spares_vacuum = lattice->periodic == 1 && !virial &&
                                  (!fs_is_on_device(engine) || engine->whole.points > WIRE_ON_DEVICE);
  const bool tree_spares_doubles = fs_double_cost(engine) > 1 && !fs_is_general_form(form) &&
                                   request->tolerance < FINEST_IN_FLOAT &&
                                   fs_near_field_starts_in_float(request);
  if (request->order >= 0 || request->l2_bound || tree_spares_doubles || tree_spares_vacuum)
    return FS_BY_TREE;
  return fs_is_general_form(form) ? FS_NOT_BY_EWALD : FS_BY_ANY_WAY;
}

/* Measured: the near field and the far one then cost about the same. */
double fs_box_occupancy(const fs_engine *engine, double tolerance) {
  const near_field *near = near_field_for(engine, tolerance);
  return 8 * pow(degrees_for(engine, near, tolerance, 1), 1.25) / sqrt(near->boxes);
}

double fs_near_square(const fs_engine *engine, double tolerance, fs_form form) {
  return near_field_for(engine, tolerance / harder_by(form))->square;
}

double fs_box_company(const fs_tally *binned, int64_t particles) {
  return 2 * binned->sum[FS_PAIRS_IN_BOXES] / (double)particles;
}

/* Finer boxes move cost from the near field to the far one. Steps of a half octave keep the grid, and so its
 * table, as the particles move. */
double fs_box_fineness(const fs_tally *binned, int64_t particles, double even_boxes, double fineness) {
  const double mean = fmax((double)particles / even_boxes, 4), company = fs_box_company(binned, particles),
               near = company / mean;
  if (near <= MOST_IMBALANCE * fineness)
    return binned->most[FS_LAST_TURN] <= MOST_IN_A_BOX * fmax(mean, company) ? fineness : INFINITY;
  const double finer = exp2(ceil(log2(near * fineness)) / 2);
  return finer <= fmin(COST_OF_TREE + COST_OF_IMAGES / (double)particles, MOST_FINER_BOXES / even_boxes)
             ? finer
             : INFINITY;
}

double fs_table_exponent(double tolerance) { return TABLE_SLACK * log(TABLE_ERROR / tolerance); }

double fs_ewald_exponent(const fs_request *request) {
  return log((request->virial ? EWALD_VIRIAL_ERROR : EWALD_ERROR) / request->tolerance);
}

double fs_alignment(double order, double sources) {
  return 1 + order * order * fs_power(FEW_SOURCES / fmax(sources, FEW_SOURCES), 4) /
                 fmax(sources, FEW_SOURCES / 2);
}

void fs_choose_expansions(const fs_engine *engine, const fs_request *request, fs_box_facts facts,
                          fs_box_choice *choice) {
  const near_field *near = near_field_of(choice);
  const double tolerance = request->tolerance,
               finest = fs_double_cost(engine) > 1 ? FINEST_IN_FLOAT
                        : request->mixed_signs     ? FINEST_FOR_BOTH_SIGNS
                                                   : FINEST_FOR_ONE_SIGN,
               slower = facts.radius / sqrt(0.75) * sqrt(near->clearance / facts.clearance);
  const int degree = fs_degree_of_sources(engine, request->form);
  const bool general = fs_is_general_form(request->form);
  choice->single_near = !request->frozen && tolerance >= (general ? finest_for_degree[degree] : finest);
  const bool single = choice->single_near;
  const double aim = (tolerance - (single ? FINEST_IN_FLOAT / 3 : 0)) / harder_by(request->form) /
                     (degree > 2 ? OF_OCTUPOLES : 1);
  /* In an even box, r^(2n) is (2n/3 + 1)^3 times its mean at a corner. */
  const double rough = degrees_for(engine, near, aim, slower),
               sources = (double)engine->whole.particles / fs_power(2 * rough / 3 + 1.7, 3),
               scatter = fmax(1 + SCATTER / sqrt(facts.boxes), sqrt(fs_alignment(rough, sources))),
               order = ceil(degrees_for(engine, near, aim / scatter, slower));
  choice->order =
      (int)fmin(fmax(order, request->frozen ? FS_MAX(request->kept_order, LOWEST_ORDER) : LOWEST_ORDER),
                FS_HIGHEST_BOX_ORDER);
  choice->single = single && order <= FS_HIGHEST_IN_FLOAT && tolerance >= FINEST_OVER_GAIN * facts.gain;
}

/* Only fresh bins tell which order is needed. With older ones the estimate grows, in the mean by the swelling
 * and at single strays faster, so its trend decides as well. */
void fs_learn_box_choice(const fs_request *request, fs_box_experience sum, fs_box_lesson *lesson) {
  double excess = sum.excess.truncation + sum.excess.rounding;
  const double below = sum.excess.truncation * pow(near_field_of(&sum.choice)->decay, -DEGREE_IN_VARIANCE) +
                       sum.excess.rounding,
               growth = sum.refitted && lesson->excess > 0 ? fmax(excess / lesson->excess, 1) : 1;
  if (!sum.refitted && !sum.retried && sum.choice.order > LOWEST_ORDER &&
      ROOM_TO_SWELL * below <= REFIT_AIM) {
    sum.choice.order--, excess = below;
    sum.choice.exponent = fmax(sum.choice.exponent + log(near_field_of(&sum.choice)->decay),
                               fs_table_exponent(request->tolerance));
  }
  const bool worn = sum.refitted && (sum.retried || growth * excess > REFIT_AIM);
  *lesson = (fs_box_lesson){worn && lesson->choice.order ? lesson->choice : sum.choice, excess,
                            worn ? 0 : sum.swelling * REFIT_AIM / excess, fs_kind_of_sum(request),
                            lesson->sums + 1};
  if (lesson->sums > LONGEST_LESSON) *lesson = (fs_box_lesson){0};
}

bool fs_improve_box_choice(fs_box_excess excess, bool ewald, fs_box_choice *choice) {
  if (ewald) {
    const bool more = choice->exponent < LAST_EXPONENT;
    choice->exponent = fmin(choice->exponent + log(2 * excess.truncation) / 2, LAST_EXPONENT);
    return more;
  }
  const bool widens = choice->single_near && excess.rounding > 0.5;
  const double room = widens ? 1 : 1 - excess.rounding;
  const near_field *near = near_field_of(choice);
  const double finer = fmin(log(fmax(excess.of_table / TABLE_AIM, 1)) / 2, LAST_EXPONENT - choice->exponent);
  if (finer > MOST_ADDED_EXPONENT) return false;
  /* The table's part is only bounded, so a miss gets a degree even where that could be all of it. */
  const bool misses = excess.truncation > room && (finer <= 0 || choice->order < FS_HIGHEST_BOX_ORDER);
  if (finer > 0) choice->exponent += finer, excess.truncation = fmax(excess.truncation - excess.of_table, 0);
  const double degrees =
      fmax(ceil(log(1.2 * excess.truncation / room) / (-DEGREE_IN_VARIANCE * log(near->decay))), misses);
  if (!(room > 0.1 && degrees <= MOST_ADDED_DEGREES && choice->order + degrees <= FS_HIGHEST_BOX_ORDER))
    return false;
  choice->order += (int)degrees, choice->exponent -= degrees * log(near->decay);
  choice->single_near &= !widens, choice->single &= !widens && choice->order <= FS_HIGHEST_IN_FLOAT;
  return true;
}
