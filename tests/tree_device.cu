// Compares the device builder with the host's. `large` adds cases of two million points; `quick` takes one
// small case of each layout, for a run under a sanitizer.
#include "tree.cuh"
#include "tree_cases.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

constexpr int EXIT_USAGE = 2, EXIT_SKIPPED = 77, HOST_THREADS = 4;

fs_error error;
fs_device device;
fs_device_tree on_device, uploaded;
fs_buffer coordinates, host_scratch;
fs_arena host;
fs_host_tree expected, found, found_again;

// Fresh memory is filled with a pattern, so that no test passes on zeros that nobody wrote.
void *allocate(size_t bytes) {
  void *data = nullptr;
  if (cudaMalloc(&data, bytes) != cudaSuccess) return nullptr;
  cudaMemsetAsync(data, 0x7b, bytes, device.stream);
  return data;
}

void release(void *data) { cudaFree(data); }

const char *copy(void *to, const void *from, size_t bytes) {
  const cudaError_t failure = cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, device.stream);
  return failure ? cudaGetErrorString(failure) : nullptr;
}

farsum_status open_device() {
  static const fs_allocator allocator = {"device", allocate, release, copy};
  host = fs_host_arena(&error);
  device.error = &error;
  device.arena = {&allocator, &error, nullptr, 0, 0};
  FS_CUDA(&device, cudaDeviceGetAttribute(&device.multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  FS_CUDA(&device, cudaStreamCreateWithFlags(&device.stream, cudaStreamNonBlocking));
  FS_CUDA(&device, cudaMallocHost(&device.mailbox, FS_MAILBOX_BYTES));
  return fs_equip(&device);
}

void close_device() {
  fs_arena_clear(&device.arena);
  fs_arena_clear(&host);
  cudaFreeHost(device.mailbox);
  cudaStreamDestroy(device.stream);
}

#define SUCCEEDS(call)                                                                                       \
  do {                                                                                                       \
    if ((call) != FARSUM_OK) return report_fault(input, "%s: %s", #call, error.message);                     \
  } while (0)

int cases, failures;

bool send_points(const tree_case *input, fs_points *points) {
  const size_t bytes = 3 * sizeof(double) * fs_point_count(&input->points);
  SUCCEEDS(fs_reserve(&device.arena, &coordinates, bytes));
  copy(coordinates.data, input->xyz, bytes);
  *points = view_points((double *)coordinates.data, (int)input->points.sources.count,
                        input->points.separate_targets ? (int)input->points.targets.count : -1);
  return true;
}

// The device fits a frame as the host does, but for the last bits of their cube roots.
bool same_fit(const tree_case *input, const fs_points *points) {
  fs_tree_spec wanted = input->spec;
  wanted.fit = {FS_TO_FIT, (double)fs_point_count(points), 0.4 * wanted.leaf_size, 0, 0};
  fs_tree_spec spec = wanted;
  const bool fits = fs_fit_on_host(&wanted, &input->points, HOST_THREADS);
  SUCCEEDS(fs_device_build(&device, &on_device, points, &spec));
  REQUIRE(spec.fit.state == wanted.fit.state && spec.fit.first_bad == wanted.fit.first_bad,
          spec.fit.first_bad);
  if (!fits) return true;
  REQUIRE(spec.frame.scale == wanted.frame.scale && spec.frame.side == wanted.frame.side, 0);
  for (int k = 0; k < 3; k++)
    REQUIRE(spec.frame.shift[k] == wanted.frame.shift[k] &&
                fabs(spec.frame.corner[k] - wanted.frame.corner[k]) <= 0x1p-30,
            k);
  return true;
}

bool downloads_as_expected(const tree_case *input, const fs_device_tree *tree, fs_host_tree *to) {
  SUCCEEDS(fs_copy_tree(&device, to, &host, tree));
  return same_structure(input, &expected, to);
}

bool same_tree(const tree_case *input, const fs_points *points) {
  fs_tree_spec spec = input->spec;
  SUCCEEDS(fs_build_tree(&expected, &input->points, &input->spec, &host, &host_scratch, HOST_THREADS));
  SUCCEEDS(fs_device_build(&device, &on_device, points, &spec));
  if (!downloads_as_expected(input, &on_device, &found) ||
      !keeps_invariants(input, &found.tree, &found.shape))
    return false;

  const int64_t allocations = device.arena.allocations;
  on_device.key_levels = FS_MIN(on_device.key_levels + cases % 2 * 8, 21); // what it expects changes no order
  SUCCEEDS(fs_device_build(&device, &on_device, points, &spec));
  REQUIRE(device.arena.allocations == allocations, allocations);
  if (!downloads_as_expected(input, &on_device, &found_again) ||
      !same_order(input, &found.tree, &found_again.tree))
    return false;

  SUCCEEDS(fs_device_upload(&device, &uploaded, &expected));
  return downloads_as_expected(input, &uploaded, &found) && same_order(input, &expected.tree, &found.tree) &&
         keeps_invariants(input, &found.tree, &found.shape);
}

// They leave the tree as it was.
bool refuses_bad_points(const tree_case *input) {
  const int64_t count = fs_point_count(&input->points);
  if (count == 0) return true;
  input->xyz[3 * count - 1] = NAN;
  input->xyz[3 * (2 * count / 3)] = count % 2 ? NAN : -INFINITY;
  fs_points points;
  return send_points(input, &points) && same_fit(input, &points) &&
         downloads_as_expected(input, &on_device, &found);
}

void check(recipe from) {
  const tree_case input = make_case(from);
  // Some cases start with no memory, so that the tree outgrows it; the others find what the last one left.
  if (cases++ % 3 == 0) {
    fs_arena_clear(&device.arena);
    failures += fs_equip(&device) != FARSUM_OK;
  }
  fs_points points;
  failures += !(send_points(&input, &points) && same_fit(&input, &points) && same_tree(&input, &points) &&
                refuses_bad_points(&input));
  free(input.xyz);
}

void check_layouts(int sources) {
  for (int kind = 0; kind < LAYOUTS; kind++)
    check({(layout)kind, sources, kind % 3 == 2 ? sources / 3 : -1, 48, 30, kind == SHEET, 1});
}

} // namespace

int main(int argc, char **argv) {
  const bool large = argc == 2 && !strcmp(argv[1], "large"), quick = argc == 2 && !strcmp(argv[1], "quick");
  if (argc > 1 && !large && !quick) {
    fprintf(stderr, "usage: %s [large | quick]\n", argv[0]);
    return EXIT_USAGE;
  }
  if (farsum_device_count() == 0) {
    puts("skipped: no usable GPU");
    return EXIT_SKIPPED;
  }
  if (open_device() != FARSUM_OK) {
    puts(error.message);
    return EXIT_FAILURE;
  }
  for (int sources = 0; sources <= 3; sources++)
    for (int targets = -1; targets <= (quick ? -1 : 3); targets++)
      check({UNIFORM, sources, targets, 1, 0, false, 1});
  for (int seed = 0; seed < (quick ? 0 : 10 * LAYOUTS); seed++) check(random_recipe(seed, 3000));
  check_layouts(quick ? 6000 : 50000);
  if (large) check_layouts(2000000);
  close_device();
  printf("%d cases, %d failed\n", cases, failures);
  return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
