/* The transport of lib/ranks/transport.h, over an MPI communicator. */
#ifndef FS_LINK_H
#define FS_LINK_H

#include <mpi.h>

#include "ranks/transport.h"

/* MPI counts in int, and some libraries also form a count's bytes in one. */
enum { FS_PIECE_BYTES = 1 << 30 };

/* Initialised, and not yet finalised. */
bool fs_mpi_is_running(void);

/* Collective: opens a transport on a duplicate of `comm`, which gives MPI no count of over `piece_bytes`.
 * If that fails on any rank, or any rank's `so_far` is a failure, all get the same status and no transport.
 */
farsum_status fs_open_link(MPI_Comm comm, int piece_bytes, farsum_status so_far, fs_transport *transport);

#endif
