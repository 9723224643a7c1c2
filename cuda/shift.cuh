// What the two forms of M2M and L2L share. The eight children's matrices are one matrix up to signs that go
// by the terms' parities, so a Hadamard transform over the octants turns their eight products into one.
#ifndef FS_SHIFT_CUH
#define FS_SHIFT_CUH

#include "state.cuh"

// out[p] = sum over i of in[i], negated once for each bit that is set in both p and i.
template <class T> __device__ void fs_hadamard(T (&value)[8]) {
#pragma unroll
  for (int bit = 1; bit < 8; bit *= 2)
#pragma unroll
    for (int i = 0; i < 8; i++)
      if (!(i & bit)) {
        const T low = value[i], high = value[i + bit];
        value[i] = low + high, value[i + bit] = low - high;
      }
}

// Terms that no mirror changes are the most numerous.
constexpr int fs_most_of_a_parity(int order) { return (order / 2 + 1) * (order / 2 + 2) / 2; }

inline int32_t fs_level_groups(const fs_gpu *gpu, int level) {
  return gpu->built.shape.level_start[level + 1] - gpu->built.shape.level_start[level];
}

// A block takes GROUPS consecutive groups of one level, and `g` counts among those.
template <class T, int GROUPS> struct fs_level_job {
  fs_tree tree;
  fs_shift<T> shift;
  T *expansions;
  int32_t first, end; // the children's groups

  static fs_level_job make(const fs_gpu *gpu, bool upward, int level) {
    const int32_t *start = gpu->built.shape.level_start;
    return {gpu->arrays.tree, gpu->operators->shift_as<T>(),
            static_cast<T *>(upward ? gpu->arrays.multipoles : gpu->locals), start[level], start[level + 1]};
  }

  __device__ T *of(int32_t cell) const { return expansions + (size_t)cell * shift.stride; }
  __device__ int32_t group(int g) const { return first + blockIdx.x * GROUPS + g; }
  __device__ int terms_up_to_degree_of(int term) const {
    return min(fs_terms(fs_term_degree(term)), shift.terms);
  }

  __device__ unsigned children_with_sources(int g) const {
    unsigned present = 0;
    for (int octant = 0; octant < 8 && group(g) < end; octant++)
      present |= (tree.cell[8 * group(g) + octant].sources > 0) << octant;
    return present;
  }

  // folded[p] is what the rows take whose parity differs from the column's by p.
  __device__ void fold_children(int g, unsigned present, int column, T (&folded)[8]) const {
#pragma unroll
    for (int octant = 0; octant < 8; octant++)
      folded[7 - octant] = present >> octant & 1 ? of(8 * group(g) + octant)[column] : 0;
    fs_hadamard(folded);
  }

  // Null if it has no targets.
  __device__ const T *wanted_parent(int g) const {
    if (group(g) >= end) return nullptr;
    const int32_t parent = tree.group[group(g)].parent;
    return tree.cell[parent].targets ? of(parent) : nullptr;
  }

  // by_parity[p] is the product over the parent's rows of parity p.
  __device__ void add_to_children(int g, int column, T (&by_parity)[8]) const {
    const int column_parity = fs_term_parity(column);
    T own[8];
#pragma unroll
    for (int low = 0; low < 8; low++) // the axes on which the child is on the low side
      own[low] = of(8 * group(g) + 7 - low)[column];
    fs_hadamard(by_parity);
#pragma unroll
    for (int low = 0; low < 8; low++)
      of(8 * group(g) + 7 - low)[column] =
          own[low] + (__popc(low & column_parity) % 2 ? T(-0.5) : T(0.5)) * by_parity[low];
  }
};

// Between a level and the one above. Needs the fp64 tensor instruction.
void fs_shift_on_tensor_cores(const fs_gpu *gpu, bool upward, int level);

#endif
