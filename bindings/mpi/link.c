#include "link.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

/* One tag serves all exchanges, because messages between two ranks do not overtake each other. */
enum { TAG = 0 };

typedef struct {
  MPI_Comm comm;
  int rank, ranks, piece_bytes;
  int pending;
  MPI_Request requests[]; /* a send and a receive for each rank */
} mpi_link;

bool fs_mpi_is_running(void) {
  int started = 0, ended = 1;
  return MPI_Initialized(&started) == MPI_SUCCESS && started && MPI_Finalized(&ended) == MPI_SUCCESS &&
         !ended;
}

static bool broadcast(void *link, void *data, int bytes, int root) {
  return MPI_Bcast(data, bytes, MPI_BYTE, root, ((const mpi_link *)link)->comm) == MPI_SUCCESS;
}

/* MPI_Allreduce does not promise all ranks the same bits, least of all for NaN and signed zeros. */
static bool reduce(void *link, double values[], int64_t count, fs_reduction how) {
  const mpi_link *self = link;
  const int piece = self->piece_bytes / (int)sizeof *values;
  for (int64_t done = 0; done < count; done += piece) {
    const int now = count - done < piece ? (int)(count - done) : piece;
    double *part = values + done;
    if (MPI_Reduce(self->rank ? (void *)part : MPI_IN_PLACE, self->rank ? NULL : part, now, MPI_DOUBLE,
                   how == FS_SUM ? MPI_SUM : MPI_MAX, 0, self->comm) != MPI_SUCCESS ||
        !broadcast(link, part, now * (int)sizeof *values, 0))
      return false;
  }
  return true;
}

static bool transpose(void *link, const int64_t sent[], int64_t received[]) {
  const mpi_link *self = link;
  return MPI_Alltoall(sent, 1, MPI_INT64_T, received, 1, MPI_INT64_T, self->comm) == MPI_SUCCESS;
}

/* One element of this type is all the bytes: whole pieces, then the rest. */
static bool make_long_type(size_t bytes, int piece_bytes, MPI_Datatype *type) {
  const size_t pieces = bytes / piece_bytes, rest = bytes % piece_bytes;
  MPI_Datatype parts[2] = {MPI_DATATYPE_NULL, MPI_BYTE};
  if (pieces > INT_MAX || MPI_Type_contiguous(piece_bytes, MPI_BYTE, parts) != MPI_SUCCESS) return false;
  const int lengths[2] = {(int)pieces, (int)rest};
  const MPI_Aint offsets[2] = {0, (MPI_Aint)(bytes - rest)};
  const bool made = MPI_Type_create_struct(2, lengths, offsets, parts, type) == MPI_SUCCESS;
  (void)MPI_Type_free(parts);
  if (!made) return false;
  if (MPI_Type_commit(type) == MPI_SUCCESS) return true;
  (void)MPI_Type_free(type);
  return false;
}

/* Sends from `sent` or, if that is null, receives. */
static bool start_message(mpi_link *self, int peer, const char *sent, char *received, size_t bytes) {
  const bool is_long = bytes > (size_t)self->piece_bytes;
  MPI_Datatype type = MPI_BYTE;
  if (is_long && !make_long_type(bytes, self->piece_bytes, &type)) return false;
  const int count = is_long ? 1 : (int)bytes;
  MPI_Request *request = &self->requests[self->pending];
  const bool started =
      (sent ? MPI_Isend(sent, count, type, peer, TAG, self->comm, request)
            : MPI_Irecv(received, count, type, peer, TAG, self->comm, request)) == MPI_SUCCESS;
  if (is_long) (void)MPI_Type_free(&type); /* MPI keeps it for as long as the message needs it */
  self->pending += started;
  return started;
}

/* The caller is about to reuse the buffers. */
static bool withdraw_messages(mpi_link *self) {
  while (self->pending) {
    MPI_Request *request = &self->requests[--self->pending];
    if (*request != MPI_REQUEST_NULL && MPI_Cancel(request) == MPI_SUCCESS) (void)MPI_Request_free(request);
  }
  return false;
}

static size_t part_bytes(size_t record_bytes, const int64_t start[], int rank) {
  return record_bytes * (size_t)(start[rank + 1] - start[rank]);
}

/* Each rank starts with its neighbour, so that they do not all write to one rank at once. */
static bool post(void *link, size_t record_bytes, const void *sent, const int64_t sent_start[],
                 void *received, const int64_t received_start[]) {
  mpi_link *self = link;
  const char *from = sent;
  char *to = received;
  for (int step = 1; step < self->ranks; step++) {
    const int peer = (self->rank + self->ranks - step) % self->ranks;
    const size_t bytes = part_bytes(record_bytes, received_start, peer);
    if (bytes && !start_message(self, peer, NULL, to + record_bytes * received_start[peer], bytes))
      return withdraw_messages(self);
  }
  for (int step = 1; step < self->ranks; step++) {
    const int peer = (self->rank + step) % self->ranks;
    const size_t bytes = part_bytes(record_bytes, sent_start, peer);
    if (bytes && !start_message(self, peer, from + record_bytes * sent_start[peer], NULL, bytes))
      return withdraw_messages(self);
  }
  return true;
}

static bool wait_for_messages(void *link) {
  mpi_link *self = link;
  for (; self->pending; self->pending--)
    if (MPI_Wait(&self->requests[self->pending - 1], MPI_STATUS_IGNORE) != MPI_SUCCESS)
      return withdraw_messages(self);
  return true;
}

static void close_link(void *link) {
  mpi_link *self = link;
  if (fs_mpi_is_running()) (void)MPI_Comm_free(&self->comm);
  free(self);
}

/* The rank among all of the job's on this node, or -1. Slurm is last, since another launcher may run under
 * it. */
static int launchers_local_rank(void) {
  static const char *const names[] = {
      "OMPI_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
      "PALS_LOCAL_RANKID",          "FLUX_TASK_LOCAL_ID",        "SLURM_LOCALID"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    const char *text = getenv(names[i]);
    if (!text) continue;
    char *end = NULL;
    const long value = strtol(text, &end, 10);
    if (end != text && !*end && value >= 0 && value <= INT_MAX) return (int)value;
  }
  return -1;
}

/* A communicator does not show the other teams on its node, so the launcher knows better. A number that all
 * ranks share is not theirs, but that of a batch script or a daemon. */
static bool find_rank_on_node(MPI_Comm node, int *rank) {
  const int launchers = launchers_local_rank();
  int size = 0, bounds[2] = {launchers, -launchers};
  if (MPI_Allreduce(MPI_IN_PLACE, bounds, 2, MPI_INT, MPI_MAX, node) != MPI_SUCCESS ||
      MPI_Comm_size(node, &size) != MPI_SUCCESS || MPI_Comm_rank(node, rank) != MPI_SUCCESS)
    return false;
  const int most = bounds[0], least = -bounds[1];
  if (least >= 0 && most - least >= size - 1) *rank = launchers;
  return true;
}

static bool find_place(MPI_Comm comm, fs_transport *transport) {
  MPI_Comm node = MPI_COMM_NULL;
  if (MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node) != MPI_SUCCESS) return false;
  const bool on_node = find_rank_on_node(node, &transport->rank_on_node);
  (void)MPI_Comm_free(&node);
  return on_node && MPI_Comm_rank(comm, &transport->rank) == MPI_SUCCESS &&
         MPI_Comm_size(comm, &transport->ranks) == MPI_SUCCESS;
}

static bool is_set_to(const char *name, const char *value) {
  const char *text = getenv(name);
  return text && !strcmp(text, value);
}

#if defined(MPIX_CUDA_AWARE_SUPPORT) || defined(MPIX_GPU_SUPPORT_CUDA)
/* Open MPI 4 answers for how it was built, even where this variable has turned the support off. */
static bool has_cuda_turned_off(void) {
  int level = 0, index = 0, count = 0;
  union {
    bool on;
    int64_t widest;
  } value = {.on = true};
  MPI_T_cvar_handle handle = MPI_T_CVAR_HANDLE_NULL;
  if (MPI_Query_thread(&level) != MPI_SUCCESS || MPI_T_init_thread(level, &level) != MPI_SUCCESS) return true;
  if (MPI_T_cvar_get_index("opal_cuda_support", &index) == MPI_SUCCESS &&
      MPI_T_cvar_handle_alloc(index, NULL, &handle, &count) == MPI_SUCCESS) {
    if (MPI_T_cvar_read(handle, &value) != MPI_SUCCESS) value.on = false;
    (void)MPI_T_cvar_handle_free(&handle);
  }
  (void)MPI_T_finalize();
  return !value.on;
}
#endif

/* The library that runs is asked, since it need not be the one whose header this was compiled with. */
static bool takes_device_memory(void) {
  if (is_set_to("FARSUM_MPI_DEVICE_BUFFERS", "0")) return false;
#if defined(CRAY_MPICH_VERSION)
  return is_set_to("MPICH_GPU_SUPPORT_ENABLED", "1");
#elif defined(MPIX_CUDA_AWARE_SUPPORT) || defined(MPIX_GPU_SUPPORT_CUDA)
  return MPIX_Query_cuda_support() == 1 && !has_cuda_turned_off();
#else
  return false;
#endif
}

static farsum_status agree(MPI_Comm comm, farsum_status status) {
  const int own = (int)status;
  int agreed = 0;
  return MPI_Allreduce(&own, &agreed, 1, MPI_INT, MPI_MAX, comm) == MPI_SUCCESS ? (farsum_status)agreed
                                                                                : FARSUM_ERROR_MPI;
}

farsum_status fs_open_link(MPI_Comm comm, int piece_bytes, farsum_status so_far, fs_transport *transport) {
  *transport = (fs_transport){.takes_device_memory = takes_device_memory(),
                              .reduce = reduce,
                              .broadcast = broadcast,
                              .transpose = transpose,
                              .post = post,
                              .wait = wait_for_messages,
                              .close = close_link};
  MPI_Comm own = MPI_COMM_NULL;
  if (MPI_Comm_dup(comm, &own) != MPI_SUCCESS) return FARSUM_ERROR_MPI;
  const bool quiet = MPI_Comm_set_errhandler(own, MPI_ERRORS_RETURN) == MPI_SUCCESS;
  const bool placed = find_place(own, transport);
  mpi_link *self = calloc(1, sizeof *self + 2 * (size_t)transport->ranks * sizeof(MPI_Request));
  if (self) *self = (mpi_link){own, transport->rank, transport->ranks, piece_bytes, 0};
  const farsum_status status = agree(own, !quiet || !placed ? FARSUM_ERROR_MPI
                                          : !self           ? FARSUM_ERROR_OUT_OF_MEMORY
                                                            : so_far);
  if (status == FARSUM_OK) {
    transport->link = self;
    return FARSUM_OK;
  }
  (void)MPI_Comm_free(&own);
  free(self);
  return status;
}
