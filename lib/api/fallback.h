/* Where "auto" took a GPU for arrays that are all on the host, the CPU takes over if that GPU fails. */
#ifndef FS_FALLBACK_H
#define FS_FALLBACK_H

#include "systems/systems.h"

typedef struct {
  fs_points points;
  fs_view lengths[2]; /* of the sources and the targets */
  fs_given_systems systems;
} fs_given_points;

typedef enum { FS_NO_FALLBACK, FS_FALLBACK_READY, FS_FALLBACK_DUE } fs_fallback_stage;

/* What the CPU needs to take over in a later sum, when the caller's points are gone and the GPU's may be. */
typedef struct {
  fs_fallback_stage stage; /* the same on all ranks */
  fs_given_points spare;
  fs_buffer room;
  int64_t vectors_begun, vectors_written; /* of the present job's outputs */
} fs_fallback;

/* Ranks share only the status. If it was the host's memory that ran out, the CPU says so again. */
static inline bool fs_may_be_the_gpus_fault(farsum_status status) {
  return status == FARSUM_ERROR_OUT_OF_MEMORY || status == FARSUM_ERROR_DEVICE ||
         status == FARSUM_ERROR_NO_DEVICE;
}

bool fs_is_on_host(const farsum_job *job);

/* Collective. Copies the points, which may be the spare ones. */
farsum_status fs_keep_spare_points(fs_fallback *fallback, fs_context *context, const fs_given_points *given);

/* Collective, and follows the end of a call that summed with this status. Makes the fallback due, if the CPU
 * can finish the job. */
void fs_consider_fallback(fs_fallback *fallback, fs_context *context, const farsum_job *job,
                          farsum_status status);

#endif
