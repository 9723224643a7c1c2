/* How the images of a periodic cell become sources of a sum in open space. From the window outwards:
 *
 * - ghosts: copies of the particles, to a depth of at least one box of a grid on the window;
 * - proxies: beyond, shells of boxes that double in size, each a box or more away from the window. A box's
 *   particles are replaced by charges at its Gauss nodes that have the same moments. A box may hold many
 *   cells, so that the last ones, the supercells, are compact;
 * - a sphere of charges for the lattice of supercells outside a ball (distant.h).
 *
 * At level l, a box spans 2^(l - halvings[k]) edges along direction k, but no more than one of an open one.
 */
#ifndef FS_TILING_H
#define FS_TILING_H

#include "math/lattice.h"
#include "math/legendre.h"
#include "sum/ghosts.h"
FS_BEGIN_C

/* The ball's radius, in radii of a supercell. */
#define FS_BALL_RADIUS 3.4

enum { FS_MOST_LEVELS = 24 };

typedef struct {
  int halvings[3], levels;
  int gap; /* between the window and the proxies, in their boxes: 1, or 2 if ghosts fill the ball */
  int32_t nodes[FS_MOST_LEVELS][3]; /* of a level's boxes; no fewer than the level's below */
  int32_t grid[3];                  /* boxes on the window: those of level 0, cut down to one cell */
  int folded;                       /* 0, or how often a cubic window is split evenly, as in fold.h */
  int32_t boxes[3];        /* by which the particles are sorted to make ghosts: the grid, unless folded */
  int32_t low[3], span[3]; /* the block of ghosts, the window included, in those boxes */
  int degree;              /* of the sphere's field */
  int confined;            /* nonzero unless the images are targets too */
} fs_tiling;

/* A box of proxies. */
typedef struct {
  double corner[3], size[3]; /* in edges, from the window's corner */
  int32_t box;               /* whose charges it repeats, among those of its level */
} fs_patch;

/* What the tiling must serve. */
typedef struct {
  int64_t particles;
  double error;      /* of one source's term, relative to itself */
  double net_charge; /* over that of as many charges of random signs */
  int derivatives;   /* of 1 / r that the sum takes */
  double least_gap;  /* between the window and any proxy */
  bool thin;         /* ghosts under a background must be few cells deep, as rounding goes by their sum */
  int folding;       /* the splits, if the tree may be folded; else 0 */
} fs_tiling_need;

/* Refuses a window that is too long or too flat. */
farsum_status fs_choose_tiling(fs_error *error, const fs_lattice *lattice, const fs_tiling_need *need,
                               fs_tiling *tiling);

/* The binary logarithm of a box's size, in edges. */
int fs_size_exponent(const fs_lattice *lattice, const fs_tiling *tiling, int level, int direction);

/* The least distance from the window to a level's proxies. */
double fs_gap_at(const fs_lattice *lattice, const fs_tiling *tiling, int level);

/* The logarithm of the factor by which each node along a direction cuts the error. */
double fs_convergence(const fs_lattice *lattice, const fs_tiling *tiling, int direction);

/* The boxes along a direction that differ from each other. */
int32_t fs_distinct_boxes(const fs_tiling *tiling, int level, int direction);

/* The distinct boxes of all levels below this one. */
int32_t fs_boxes_below(const fs_tiling *tiling, int level);

/* Likewise their nodes, or their moments. */
int64_t fs_nodes_below(const fs_tiling *tiling, int level);

/* About how many times the ghosts' potential is that of 27 cells, if they are charged. */
double fs_weight_of_ghosts(const fs_tiling *tiling);

/* How many times more a box errs than as many random particles would, since its copies of the cell err alike.
 */
double fs_weight_of_box(const fs_lattice *lattice, const fs_tiling *tiling, int level);

fs_lattice fs_supercell(const fs_lattice *lattice, const fs_tiling *tiling);

/* Whether ghosts or proxies stand for a supercell, of the given radius. */
bool fs_is_near_supercell(const fs_lattice *supercell, double radius, const fs_tiling *tiling,
                          const int32_t at[3]);

/* How many supercells along a direction may be within a distance. */
int32_t fs_supercell_reach(const fs_lattice *supercell, double distance, int direction);

/* Lists a level's, and returns their count. Unless `occupied` is null, it says of each box of each level
 * whether it needs any. */
int32_t fs_list_patches(const fs_lattice *lattice, const fs_tiling *tiling, int level, const bool occupied[],
                        fs_patch patch[]);

/* Of all levels together. */
int32_t fs_most_patches(const fs_lattice *lattice, const fs_tiling *tiling);

/* The box that one outside repeats. The counts are powers of two. */
FS_SHARED int32_t fs_repeated_box(const int32_t boxes[3], const int32_t at[3]) {
  const int32_t inside[3] = {at[0] & (boxes[0] - 1), at[1] & (boxes[1] - 1), at[2] & (boxes[2] - 1)};
  return fs_number_in(boxes, inside);
}

FS_END_C
#endif
