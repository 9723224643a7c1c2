/* Where libfarsum and libfarsum_mpi meet. The former holds the method and never links MPI; the latter only
 * moves bytes. Neither exports any of this, so both must be of one release. */
#ifndef FS_TRANSPORT_H
#define FS_TRANSPORT_H

#include <stdbool.h>
#include <stddef.h>

#include "farsum.h"

typedef enum { FS_SUM, FS_LARGEST } fs_reduction;

/* All functions are collective, allocate nothing, and return false if the network failed. */
typedef struct {
  int rank, ranks, rank_on_node;
  bool takes_device_memory; /* in `post` */
  void *link;
  /* In place. All ranks get the same bits. */
  bool (*reduce)(void *link, double values[], int64_t count, fs_reduction how);
  bool (*broadcast)(void *link, void *data, int bytes, int root);
  /* Rank r gets sent[r]. */
  bool (*transpose)(void *link, const int64_t sent[], int64_t received[]);
  /* Starts to send each other rank r the records from sent_start[r] up to sent_start[r + 1], and to receive
   * likewise, in amounts of any size. `wait` ends it. Only the functions above may be called in between. */
  bool (*post)(void *link, size_t record_bytes, const void *sent, const int64_t sent_start[], void *received,
               const int64_t received_start[]);
  bool (*wait)(void *link);
  void (*close)(void *link);
} fs_transport;

/* Every plan starts with a pointer to this. */
typedef struct {
  /* Makes a new plan one of a team. It closes the transport when it is destroyed. Cannot fail. */
  void (*join)(farsum_plan *plan, const fs_transport *transport);
  farsum_status (*set_indices)(farsum_plan *plan, int64_t count, const farsum_input *indices);
} fs_team_services;

static inline const fs_team_services *fs_services_of(const farsum_plan *plan) {
  return *(const fs_team_services *const *)(const void *)plan;
}

#endif
