#include "ranks/ranks.h"

#include <string.h>

#include "base/parallel.h"

enum { STATUSES = 256 };

void fs_begin_collective(fs_ranks *ranks, const char *call, int account) {
  if (!ranks) return;
  ranks->call = call;
  ranks->failed = false;
  ranks->accused = ranks->transport.rank;
  ranks->account = account;
  ranks->traffic[account] = (fs_traffic){0};
}

/* Once the network has failed no poll can be trusted, so the call ends without one. */
static farsum_status account_for(fs_ranks *ranks, bool done, double started, double bytes) {
  fs_traffic *traffic = &ranks->traffic[ranks->account];
  traffic->seconds += fs_seconds() - started;
  traffic->bytes += ranks->transport.ranks > 1 ? bytes : 0;
  if (done) return FARSUM_OK;
  ranks->failed = true;
  return fs_fail(ranks->host->error, FARSUM_ERROR_MPI, "rank %d: a transfer failed", ranks->transport.rank);
}

static farsum_status reduce(fs_ranks *ranks, double values[], int64_t count, fs_reduction how) {
  const double started = fs_seconds();
  return account_for(ranks, ranks->transport.reduce(ranks->transport.link, values, count, how), started,
                     (double)count * sizeof *values);
}

static farsum_status broadcast(fs_ranks *ranks, void *data, size_t bytes, int root) {
  const double started = fs_seconds();
  return account_for(ranks, ranks->transport.broadcast(ranks->transport.link, data, (int)bytes, root),
                     started, (double)bytes);
}

farsum_status fs_wait_for_ranks(fs_ranks *ranks) {
  if (!ranks->posted) return FARSUM_OK;
  const double started = fs_seconds();
  ranks->posted = false;
  return account_for(ranks, ranks->transport.wait(ranks->transport.link), started, 0);
}

/* Fowler, Noll and Vo's hash. */
static double number_of_call(const fs_ranks *ranks) {
  uint32_t hash = 2166136261U;
  for (const char *letter = ranks->call; *letter; letter++) hash = (hash ^ (uint8_t)*letter) * 16777619U;
  return hash;
}

/* The largest vote is that of the lowest rank that failed. */
static double vote(const fs_ranks *ranks, farsum_status own) {
  return own == FARSUM_OK ? 0 : (double)STATUSES * (ranks->transport.ranks - ranks->transport.rank) + own;
}

static farsum_status announce_failure(fs_ranks *ranks, double largest_vote) {
  const int witness = ranks->transport.ranks - (int)(largest_vote / STATUSES);
  struct {
    fs_error error;
    int culprit;
  } cause = {*ranks->host->error, ranks->accused};
  FS_TRY(broadcast(ranks, &cause, sizeof cause, witness));
  ranks->failed = true;
  return fs_fail(ranks->host->error, (farsum_status)fmod(largest_vote, STATUSES), "rank %d: %s",
                 cause.culprit, cause.error.message);
}

static farsum_status blame_other_call(fs_ranks *ranks, double *largest_vote) {
  double first = number_of_call(ranks);
  FS_TRY(broadcast(ranks, &first, sizeof first, 0));
  if (first != number_of_call(ranks))
    *largest_vote =
        vote(ranks, fs_fail(ranks->host->error, FARSUM_ERROR_SEQUENCE,
                            "%s: rank 0 is in another call; all ranks must make the same ones", ranks->call));
  return reduce(ranks, largest_vote, 1, FS_LARGEST);
}

farsum_status fs_agree(fs_ranks *ranks, farsum_status own) {
  if (!ranks || ranks->failed) return own;
  FS_TRY(fs_wait_for_ranks(ranks));
  double poll[3] = {vote(ranks, own), number_of_call(ranks), -number_of_call(ranks)};
  FS_TRY(reduce(ranks, poll, 3, FS_LARGEST));
  if (poll[0] == 0 && poll[1] != -poll[2]) FS_TRY(blame_other_call(ranks, &poll[0]));
  return poll[0] == 0 ? FARSUM_OK : announce_failure(ranks, poll[0]);
}

farsum_status fs_require_alike(fs_ranks *ranks, const char *name, const double values[], int count) {
  if (!ranks) return FARSUM_OK;
  double first[FS_MOST_ALIKE];
  memcpy(first, values, count * sizeof *first);
  FS_TRY(fs_agree(ranks, FARSUM_OK));
  FS_TRY(broadcast(ranks, first, count * sizeof *first, 0));
  for (int i = 0; i < count; i++)
    if (values[i] != first[i])
      return fs_agree(ranks, fs_fail(ranks->host->error, FARSUM_ERROR_OPTION,
                                     "%s: %.16g, where rank 0 has %.16g; it must be the same on all", name,
                                     values[i], first[i]));
  return fs_agree(ranks, FARSUM_OK);
}

static farsum_status combine(fs_ranks *ranks, double values[], int64_t count, fs_reduction how) {
  if (!ranks) return FARSUM_OK;
  FS_TRY(fs_agree(ranks, FARSUM_OK));
  return reduce(ranks, values, count, how);
}

farsum_status fs_sum_over(fs_ranks *ranks, double values[], int64_t count) {
  return combine(ranks, values, count, FS_SUM);
}

/* MPI's maximum may drop a NaN, or differ from rank to rank with one. */
farsum_status fs_max_over(fs_ranks *ranks, double values[], int64_t count) {
  for (int64_t i = 0; ranks && i < count; i++) values[i] = isnan(values[i]) ? INFINITY : values[i];
  return combine(ranks, values, count, FS_LARGEST);
}

farsum_status fs_blame_largest(fs_ranks *ranks, double own_value, farsum_status status) {
  double largest = own_value;
  FS_TRY(fs_max_over(ranks, &largest, 1));
  return fs_agree(ranks, own_value < largest ? FARSUM_OK : status);
}

farsum_status fs_count_over(fs_ranks *ranks, int64_t *count) {
  double total = (double)*count;
  FS_TRY(fs_sum_over(ranks, &total, 1));
  *count = (int64_t)total;
  return FARSUM_OK;
}

farsum_status fs_any_over(fs_ranks *ranks, bool flags[], int64_t count) {
  enum { AT_ONCE = 1024 };
  for (int64_t first = 0; ranks && first < count; first += AT_ONCE) {
    double values[AT_ONCE];
    const int64_t some = FS_MIN(AT_ONCE, count - first);
    for (int64_t i = 0; i < some; i++) values[i] = flags[first + i];
    FS_TRY(fs_max_over(ranks, values, some));
    for (int64_t i = 0; i < some; i++) flags[first + i] = values[i] != 0;
  }
  return FARSUM_OK;
}

farsum_status fs_bounds_over(fs_ranks *ranks, double least[], double most[], int count) {
  double both[2 * FS_TALLY_BOUNDS];
  for (int i = 0; i < count; i++) both[i] = -least[i], both[count + i] = most[i];
  FS_TRY(fs_max_over(ranks, both, 2 * (int64_t)count));
  for (int i = 0; i < count; i++) least[i] = -both[i], most[i] = both[count + i];
  return FARSUM_OK;
}

farsum_status fs_tally_over(fs_ranks *ranks, fs_tally *tally) {
  FS_TRY(fs_sum_over(ranks, tally->sum, FS_TALLY_SUMS));
  return fs_bounds_over(ranks, tally->least, tally->most, FS_TALLY_BOUNDS);
}

farsum_status fs_count_before(fs_ranks *ranks, int64_t count, int64_t *before) {
  const int all = ranks->transport.ranks;
  FS_TRY(fs_reserve(ranks->host, &ranks->post.outgoing, all * sizeof(double)));
  double *counts = memset(ranks->post.outgoing.data, 0, all * sizeof(double));
  counts[ranks->transport.rank] = (double)count;
  FS_TRY(fs_sum_over(ranks, counts, all));
  *before = 0;
  for (int rank = 0; rank < ranks->transport.rank; rank++) *before += (int64_t)counts[rank];
  return FARSUM_OK;
}

farsum_status fs_transpose(fs_ranks *ranks, const int64_t sent[], int64_t received[]) {
  FS_TRY(fs_agree(ranks, FARSUM_OK));
  const double started = fs_seconds();
  return account_for(ranks, ranks->transport.transpose(ranks->transport.link, sent, received), started,
                     (double)ranks->transport.ranks * sizeof *received);
}

farsum_status fs_post(fs_ranks *ranks, size_t record_bytes, const void *sent, const int64_t sent_start[],
                      void *received, const int64_t received_start[], bool halo) {
  const fs_transport *transport = &ranks->transport;
  const int64_t own = received_start[transport->rank + 1] - received_start[transport->rank];
  const double bytes = (double)record_bytes * (double)(received_start[transport->ranks] - own);
  FS_TRY(fs_agree(ranks, FARSUM_OK));
  const double started = fs_seconds();
  ranks->posted = transport->post(transport->link, record_bytes, sent, sent_start, received, received_start);
  ranks->traffic[ranks->account].halo_bytes += halo ? bytes : 0;
  return account_for(ranks, ranks->posted, started, bytes);
}
