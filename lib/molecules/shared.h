/* Sums of pairs.h over ranks. The members are dealt out to bricks (bricks/neighbours.h), and the results come
 * home. All of it is collective. */
#ifndef FS_MOLECULES_SHARED_H
#define FS_MOLECULES_SHARED_H

#include "bricks/neighbours.h"
#include "molecules/lennard_jones.h"
#include "mpi/directory.h"

/* One for each back end and law. It starts as all zeros, and must not move. */
typedef struct {
  fs_bricks bricks;
  int64_t listed_for;    /* the version of the tables or of the exclusions */
  const int32_t *member; /* [atom], on the back end; null if all are */
  fs_pair_sum job;       /* at the owner */
  int32_t own;
  fs_buffer at_home, held, results;
} fs_shared_pairs;

/* Gives the members at home owners, with a halo as thick as the job's cut-off. Of the grid it needs only the
 * lattice and the origin. */
farsum_status fs_gather_members(fs_shared_pairs *shared, const fs_engine *engine, const fs_pair_sum *at_home,
                                int64_t on_all_ranks, fs_neighbours *found);

/* Does that, and sets the shared job from one whose members are those at home. */
farsum_status fs_deal_members(fs_shared_pairs *shared, const fs_engine *engine, const fs_pair_sum *at_home,
                              int64_t on_all_ranks);

/* Once the shared job has its results. */
farsum_status fs_bring_pair_results_home(fs_shared_pairs *shared, const fs_engine *engine,
                                         fs_pair_sum *at_home);

/* A plan's exceptions by global index, and what was made of them. On the host; starts as all zeros, and must
 * not move. */
typedef struct {
  fs_directory directory; /* its links have a sigma and an epsilon */
  int64_t exclusions;     /* the version of their directory, for which the tables are */
  int32_t links;
  fs_buffer link_room, ends;
} fs_shared_terms;

/* In place of fs_take_exceptions. */
farsum_status fs_file_exceptions(fs_shared_terms *shared, fs_ranks *ranks, fs_lennard_jones_terms *terms,
                                 const fs_view indices[2], const fs_view given[2]);

/* In place of fs_tabulate_lennard_jones. The tables then have this rank's members, and `pairs` their lists.
 */
farsum_status fs_tabulate_at_home(fs_lennard_jones_tables *tables, const fs_engine *engine,
                                  const fs_lennard_jones_terms *terms, fs_shared_terms *shared,
                                  fs_shared_pairs *pairs);

/* For the fast part, of which all atoms are members. */
farsum_status fs_list_exclusions_at_home(fs_shared_pairs *pairs, const fs_engine *engine);

#endif
