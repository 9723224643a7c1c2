/* A team does one item's step, and shares out its loops: `size` lanes of a warp, or on the host one thread.
 * After a merge all members hold the same bits. */
#ifndef FS_TEAM_H
#define FS_TEAM_H

#include "base/portable.h"

#ifdef __CUDACC__
#define FS_TEAM_OF(lanes) (lanes)
#else
#define FS_TEAM_OF(lanes) 1
#endif

FS_SHARED int fs_team_member(int size) {
#ifdef __CUDA_ARCH__
  return threadIdx.x % size;
#else
  (void)size;
  return 0;
#endif
}

#ifdef __CUDA_ARCH__
static __device__ __forceinline__ unsigned fs_team_lanes(int size) {
  return ~0U >> (32 - size) << (threadIdx.x & (32 - size));
}
#endif

/* The x of the member whose number differs in the bit `apart`. */
FS_SHARED double fs_partner(int size, double x, int apart) {
#ifdef __CUDA_ARCH__
  return __shfl_xor_sync(fs_team_lanes(size), x, apart);
#else
  (void)size, (void)apart;
  return x;
#endif
}

/* Bit i is the vote of member i. */
FS_SHARED uint32_t fs_team_vote(int size, bool yes) {
#ifdef __CUDA_ARCH__
  if (size == 1) return yes;
  return __ballot_sync(fs_team_lanes(size), yes) >> (threadIdx.x & (32 - size)) & ~0U >> (32 - size);
#else
  (void)size;
  return yes;
#endif
}

FS_SHARED int fs_count_votes(uint32_t votes) {
#ifdef __CUDA_ARCH__
  return __popc(votes);
#else
  return (int)votes; /* of one member */
#endif
}

/* Raises a count that only this team uses, and returns what it was. */
FS_SHARED int32_t fs_team_count(int32_t *count) {
#ifdef __CUDA_ARCH__
  return atomicAdd(count, 1);
#else
  return (*count)++;
#endif
}

/* Those of the members below one. */
FS_SHARED int fs_votes_before(uint32_t votes, int member) {
  return fs_count_votes(votes & ((1U << member) - 1));
}

/* What a member wrote before this, all can read after it. */
FS_SHARED void fs_team_meet(int size) {
#ifdef __CUDA_ARCH__
  __syncwarp(fs_team_lanes(size));
#else
  (void)size;
#endif
}

/* For a loop that waits for memory: a GPU's lane then has several loads under way. */
#ifdef __CUDA_ARCH__
#define FS_LOAD_AHEAD _Pragma("unroll 4")
#else
#define FS_LOAD_AHEAD
#endif

FS_SHARED void fs_team_add(int size, double *values, int count) {
  FS_UNROLL for (int apart = 1; apart < size; apart *= 2) {
    FS_UNROLL for (int i = 0; i < count; i++) values[i] += fs_partner(size, values[i], apart);
  }
}

FS_SHARED double fs_team_most(int size, double x) {
  FS_UNROLL for (int apart = 1; apart < size; apart *= 2) {
    const double other = fs_partner(size, x, apart);
    x = FS_MAX(x, other);
  }
  return x;
}

FS_SHARED int32_t fs_team_highest(int size, int32_t index) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if (size > 1) return __reduce_max_sync(fs_team_lanes(size), index);
#endif
  return (int32_t)fs_team_most(size, index);
}

FS_SHARED double fs_team_least(int size, double x) { return -fs_team_most(size, -x); }

/* The next entry of a list that many threads fill. */
FS_SHARED int32_t fs_claim_entry(int32_t *count) {
#ifdef __CUDA_ARCH__
  return atomicAdd(count, 1);
#else
  return __atomic_fetch_add(count, 1, __ATOMIC_RELAXED);
#endif
}

#endif
