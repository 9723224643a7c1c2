/* A sum's quadrupoles and octupoles. Such a sum has dipoles too, and one vector. */
#ifndef FS_SUM_HIGHER_H
#define FS_SUM_HIGHER_H

#include "base/arena.h"
#include "pair/higher.h"

/* Those of a tree's slots: the given ones, unless ranks have sent them to their owners. */
typedef struct {
  const fs_higher_source *source;
  int32_t count;   /* the slots after these have none */
  int64_t entries; /* of their partners */
} fs_higher_slots;

typedef struct fs_higher {
  const fs_higher_source *given; /* [source]: in the caller's order and units, in the back end's memory */
  double largest[2];             /* entry of any quadrupole, and of any octupole, on all ranks */
  double squares[2];             /* of all entries, over that one's */
  double factor[2];              /* from those units to the sum's */
  double tolerance;
  fs_buffer *room; /* in the back end's memory, which outlasts the sum */
  fs_higher_slots slots;
} fs_higher;

static inline int fs_degree_of_higher(const fs_higher *higher) { return higher->largest[1] > 0 ? 3 : 2; }

#endif
