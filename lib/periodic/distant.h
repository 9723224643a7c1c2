/* The field of the supercells that neither ghosts nor proxies stand for, as charges on a sphere around the
 * first one. In three dimensions the supercell is neutral. All of this runs on the host. */
#ifndef FS_DISTANT_H
#define FS_DISTANT_H

#include "base/arena.h"
#include "periodic/tiling.h"

typedef struct {
  fs_tiling tiling;
  fs_lattice supercell, scaled; /* the latter in units of the radius, as are all expansions */
  double radius;
  bool has_sums; /* of the lattice as it is */
  fs_buffer room;
} fs_distant;

static inline int32_t fs_sphere_count(int degree) { return (degree + 1) * (2 * degree + 1); }

farsum_status fs_set_distant(fs_distant *distant, fs_arena *host, const fs_lattice *supercell,
                             const fs_tiling *tiling);

/* [fs_sphere_count][3], from the supercell's centre. */
void fs_sphere_positions(const fs_distant *distant, double position[]);

/* From the charges at the supercell's nodes. `strain`, unless null, deforms the lattice and the nodes about
 * the centre, and leaves the sphere in place. Returns their potential at the centre. */
double fs_sphere_charges(fs_distant *distant, const double (*strain)[3], const double at_nodes[],
                         double charge[]);

#endif
