/* A rank's place, and messages too long for one of MPI's counts. Pieces of a few bytes stand in for those of
 * a gigabyte. */
#define _POSIX_C_SOURCE 200809L /* setenv */
#include "link.h"
#include "team.h"

#include <stdlib.h>
#include <string.h>

enum { PIECE_BYTES = 24, RECORD_BYTES = 5 };

static fs_transport open_transport(void) {
  fs_transport transport;
  if (fs_open_link(MPI_COMM_WORLD, PIECE_BYTES, FARSUM_OK, &transport)) abandon("no transport");
  own(transport.link, transport.close);
  CHECK(transport.rank == rank && transport.ranks == ranks);
  return transport;
}

static void a_long_reduction_goes_in_pieces(void) {
  enum { VALUES = 11 };
  const fs_transport transport = open_transport();
  double sum[VALUES], largest[VALUES];
  for (int i = 0; i < VALUES; i++) sum[i] = largest[i] = i * (rank + 1);
  CHECK(transport.reduce(transport.link, sum, VALUES, FS_SUM));
  CHECK(transport.reduce(transport.link, largest, VALUES, FS_LARGEST));
  for (int i = 0; i < VALUES; i++) CHECK(2 * sum[i] == i * ranks * (ranks + 1) && largest[i] == i * ranks);
}

static void counts_past_32_bits_are_transposed(void) {
  const int64_t large = (int64_t)1 << 60;
  const fs_transport transport = open_transport();
  int64_t *sent = scratch(ranks * sizeof *sent), *received = scratch(ranks * sizeof *received);
  for (int r = 0; r < ranks; r++) sent[r] = large + rank * ranks + r;
  CHECK(transport.transpose(transport.link, sent, received));
  for (int r = 0; r < ranks; r++) CHECK(received[r] == large + r * ranks + rank);
}

/* None, less than a piece, whole pieces, and pieces with a rest. */
static int records_between(int from, int to, int round) {
  return (const int[]){0, 3, PIECE_BYTES, 101}[(from + 2 * to + round) % 4];
}

static uint8_t byte_between(int from, int to, int64_t place) {
  return (uint8_t)(37 * from + 11 * to + 7 * place);
}

static void long_messages_arrive_whole(void) {
  const fs_transport transport = open_transport();
  int64_t *out = scratch((ranks + 1) * sizeof *out), *in = scratch((ranks + 1) * sizeof *in);
  for (int round = 0; round < 4; round++) {
    for (int r = 0; r < ranks; r++) {
      out[r + 1] = out[r] + records_between(rank, r, round);
      in[r + 1] = in[r] + records_between(r, rank, round);
    }
    uint8_t *sent = scratch(out[ranks] * RECORD_BYTES), *received = scratch(in[ranks] * RECORD_BYTES);
    for (int r = 0; r < ranks; r++)
      for (int64_t i = 0; i < (out[r + 1] - out[r]) * RECORD_BYTES; i++)
        sent[out[r] * RECORD_BYTES + i] = byte_between(rank, r, i);
    CHECK(transport.post(transport.link, RECORD_BYTES, sent, out, received, in) &&
          transport.wait(transport.link));
    int64_t wrong = 0;
    for (int r = 0; r < ranks; r++)
      for (int64_t i = 0; i < (in[r + 1] - in[r]) * RECORD_BYTES; i++)
        wrong += received[in[r] * RECORD_BYTES + i] != (r == rank ? 0 : byte_between(r, rank, i));
    CHECK(wrong == 0);
  }
}

static int rank_on_node_in(MPI_Comm comm) {
  fs_transport transport;
  if (fs_open_link(comm, PIECE_BYTES, FARSUM_OK, &transport)) abandon("no transport");
  transport.close(transport.link);
  return transport.rank_on_node;
}

/* The tests' ranks are all on one node. */
static void separate_teams_are_dealt_different_gpus(void) {
  CHECK(rank_on_node_in(MPI_COMM_WORLD) == rank);
  CHECK(rank_on_node_in(MPI_COMM_SELF) == rank);
}

static void an_inherited_local_rank_is_ignored(void) {
  const char *name = "OMPI_COMM_WORLD_LOCAL_RANK", *launchers = getenv(name);
  char *before = launchers ? own(strdup(launchers), free) : NULL;
  CHECK(!setenv(name, "0", 1));
  CHECK(rank_on_node_in(MPI_COMM_WORLD) == rank);
  CHECK(!(before ? setenv(name, before, 1) : unsetenv(name)));
}

const test transport_tests[] = {
    TEST(a_long_reduction_goes_in_pieces, QUICK), TEST(counts_past_32_bits_are_transposed, QUICK),
    TEST(long_messages_arrive_whole, QUICK),      TEST(separate_teams_are_dealt_different_gpus, QUICK),
    TEST(an_inherited_local_rank_is_ignored, 0),  {0},
};
