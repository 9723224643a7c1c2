/* Seeded inputs for the tree builders, and the checks that any tree must pass. */
#ifndef TESTS_TREE_CASES_H
#define TESTS_TREE_CASES_H

#include "tree/build.h"
FS_BEGIN_C

typedef enum {
  UNIFORM,
  PLUMMER,
  DECADES, /* radii spread over 30 decades around the origin */
  ABYSS,   /* over 60, which is deeper than a tree goes */
  GRAINS,  /* a crowd a few units in the last place wide, among others */
  LATTICE,
  LINE,
  SHEET,
  PILES,
  NEAR_PILE, /* a pile with rare strays that no key tells from it */
  ONE_POINT,
  FAR_AWAY,
  ON_FACES, /* on the faces of cells, and one unit in the last place below them */
  LAYOUTS
} layout;

typedef struct {
  layout kind;
  int sources, targets; /* no separate targets if negative */
  int leaf_size, expansion_cost;
  bool treecode;
  uint64_t seed;
} recipe;

typedef struct {
  char name[160];
  double *xyz; /* the sources, then the separate targets */
  fs_points points;
  fs_tree_spec spec;
} tree_case;

/* Goes through the layouts as the seed counts up. */
recipe random_recipe(uint64_t seed, int most_points);

/* The caller frees `xyz`. */
tree_case make_case(recipe from);

/* Views of a case's coordinates, or of a copy of them. */
fs_points view_points(double *xyz, int sources, int targets);

/* Each of these prints the first fault that it finds, and then returns false. */
bool keeps_invariants(const tree_case *input, const fs_tree *tree, const fs_tree_shape *shape);
bool covers_each_pair_once(const tree_case *input, const fs_tree *tree);
/* All but the order of the particles within a leaf. */
bool same_structure(const tree_case *input, const fs_host_tree *expected, const fs_host_tree *found);
bool same_order(const tree_case *input, const fs_tree *expected, const fs_tree *found);

bool report_fault(const tree_case *input, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define REQUIRE(condition, index)                                                                            \
  do {                                                                                                       \
    if (!(condition))                                                                                        \
      return report_fault(input, "%s fails for %s = %lld", #condition, #index, (long long)(index));          \
  } while (0)

FS_END_C
#endif
