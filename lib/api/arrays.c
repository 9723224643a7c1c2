#include "api/arrays.h"

#include <stdlib.h>

/* These keep every offset within 64 bits. */
#define MOST_STRIDE ((int64_t)1 << 32)
#define MOST_SPAN ((int64_t)1 << 56)

farsum_status fs_check_count(fs_error *error, const char *name, int64_t count) {
  if (count >= 0 && count <= FARSUM_MAX_COUNT) return FARSUM_OK;
  return fs_fail(error, FARSUM_ERROR_COUNT, "%s: %lld is not from 0 to %d", name, (long long)count,
                 FARSUM_MAX_COUNT);
}

static bool within(int64_t bytes, int64_t most) { return bytes <= most && bytes >= -most; }

static farsum_status check_description(fs_error *error, const char *name, const farsum_input *input,
                                       int components) {
  const char *fault = NULL;
  if (input->type != FARSUM_DOUBLE && input->type != FARSUM_FLOAT)
    fault = "type is not FARSUM_DOUBLE or FARSUM_FLOAT";
  if (input->memory != FARSUM_HOST && input->memory != FARSUM_DEVICE) fault = "memory is not a farsum_memory";
  if (!within(input->stride, MOST_STRIDE)) fault = "the stride is above 2^32 bytes";
  if (!within(input->component_stride, MOST_SPAN) || !within(input->vector_stride, MOST_SPAN))
    fault = "the component or vector stride is above 2^56 bytes";
  if (!input->y != !input->z) fault = "y and z must be given together";
  if (input->y && input->component_stride) fault = "y and z cannot be given beside a component stride";
  if (input->y && components != 3)
    fault =
        components == 1 ? "y and z must be null in an array of scalars" : "y and z must be null in a tensor";
  for (size_t i = 0; i < sizeof input->reserved / sizeof *input->reserved; i++)
    if (input->reserved[i]) fault = "the reserved fields must be zero";
  return fault ? fs_fail(error, FARSUM_ERROR_ARRAY, "%s: %s", name, fault) : FARSUM_OK;
}

/* Strides in bytes, with the defaults filled in. */
typedef struct {
  int64_t element, component, particle, vector;
  int64_t packed; /* the least stride at which particles do not overlap */
} layout;

static layout layout_of(const farsum_input *input, int64_t count, int components) {
  layout found = {.element = fs_real_bytes(input->type == FARSUM_FLOAT)};
  found.component = input->component_stride && components > 1 ? input->component_stride : found.element;
  found.packed = input->y || found.component != found.element ? found.element : components * found.element;
  found.particle = input->stride ? input->stride : found.packed;
  const int64_t by_particles = count * found.particle,
                by_components = input->y ? 0 : components * found.component;
  found.vector = input->vector_stride                         ? input->vector_stride
                 : llabs(by_components) > llabs(by_particles) ? by_components
                                                              : by_particles;
  return found;
}

static bool particles_overlap(const farsum_input *input, layout at, int components) {
  return llabs(at.particle) < at.packed ||
         (components > 1 && !input->y && llabs(at.particle) == llabs(at.component));
}

farsum_status fs_view_vectors(fs_error *error, const char *name, const farsum_input *input, int64_t count,
                              int components, int64_t vectors, fs_vectors parts[]) {
  for (int k = 0; k < components; k += 3)
    parts[k / 3] = (fs_vectors){{.count = count, .components = FS_MIN(components - k, 3)}, 0};
  if (count > 0 && (!input || !input->data))
    return fs_fail(error, FARSUM_ERROR_NULL, "%s: null pointer", name);
  if (!input) return FARSUM_OK;
  FS_TRY(check_description(error, name, input, components));
  const layout at = layout_of(input, count, components);
  const void *const split[3] = {input->data, input->y, input->z};
  uintptr_t addresses = (uintptr_t)at.particle | (uintptr_t)at.vector;
  for (int k = 0; k < components; k++) {
    fs_view *view = &parts[k / 3].first;
    view->single = input->type == FARSUM_FLOAT;
    view->on_device = input->memory == FARSUM_DEVICE;
    if (count == 0) continue;
    view->stride = at.particle;
    view->component[k % 3] = input->y ? (char *)split[k] : (char *)input->data + k * at.component;
    parts[k / 3].stride = at.vector;
    addresses |= (uintptr_t)view->component[k % 3];
  }
  if (count == 0) return FARSUM_OK;
  if (addresses % (uintptr_t)at.element)
    return fs_fail(error, FARSUM_ERROR_ARRAY, "%s: a pointer or the stride is not a multiple of %d bytes",
                   name, (int)at.element);
  if (count > 1 && particles_overlap(input, at, components))
    return fs_fail(error, FARSUM_ERROR_ARRAY, "%s: with a stride of %d bytes the particles overlap", name,
                   (int)at.particle);
  if (vectors > 1 && !within(at.vector, MOST_SPAN / vectors))
    return fs_fail(error, FARSUM_ERROR_ARRAY, "%s: the vectors span more than 2^56 bytes", name);
  return FARSUM_OK;
}

fs_view fs_vector_at(const fs_vectors *array, int64_t vector) {
  fs_view view = array->first;
  for (int k = 0; k < view.components && view.component[k]; k++) view.component[k] += vector * array->stride;
  return view;
}

farsum_status fs_view_input(fs_error *error, const char *name, const farsum_input *input, int64_t count,
                            int components, fs_view *view) {
  fs_vectors array;
  FS_TRY(fs_view_vectors(error, name, input, count, components, 1, &array));
  *view = array.first;
  return FARSUM_OK;
}

/* An integer is laid out like the real number of its size. */
farsum_status fs_view_indices(fs_error *error, const char *name, const farsum_input *input, int64_t count,
                              fs_view *view) {
  if (!input) return fs_view_input(error, name, NULL, count, 1, view);
  if (input->type != FARSUM_INT64 && input->type != FARSUM_INT32)
    return fs_fail(error, FARSUM_ERROR_ARRAY, "%s: type is not FARSUM_INT64 or FARSUM_INT32", name);
  farsum_input same = *input;
  same.type = input->type == FARSUM_INT32 ? FARSUM_FLOAT : FARSUM_DOUBLE;
  FS_TRY(fs_view_input(error, name, &same, count, 1, view));
  view->indices = true;
  return FARSUM_OK;
}

farsum_status fs_view_output(fs_error *error, const char *name, const farsum_output *output, int64_t count,
                             int components, int64_t vectors, fs_vectors parts[]) {
  if (!output) return fs_view_vectors(error, name, NULL, 0, components, vectors, parts);
  farsum_input same = {output->data, output->type, output->memory,           output->stride,
                       output->y,    output->z,    output->component_stride, output->vector_stride,
                       {0}};
  for (size_t i = 0; i < sizeof same.reserved / sizeof *same.reserved; i++)
    same.reserved[i] = output->reserved[i];
  FS_TRY(fs_view_vectors(error, name, &same, count, components, vectors, parts));
  for (int k = 0; k < components; k += 3) parts[k / 3].first.add = output->add != 0;
  return FARSUM_OK;
}

farsum_status fs_check_reach(const fs_engine *engine, const char *name, const fs_view *view) {
  if (!view->component[0]) return FARSUM_OK;
  if (engine->backend->check_view) return engine->backend->check_view(engine->work, view, name);
  if (!view->on_device) return FARSUM_OK;
  return fs_fail(&engine->context->error, FARSUM_ERROR_POINTER,
                 "%s: a device array, but the plan runs on the CPU back end", name);
}
