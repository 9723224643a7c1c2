#include "api/arrays.h"

#define MOST_STRIDE ((int64_t)1 << 32) /* keeps every offset within 64 bits */

static farsum_status check_description(fs_error *error, const char *name, const farsum_input *input,
                                       int components) {
  const char *fault = NULL;
  if (input->type != FARSUM_DOUBLE && input->type != FARSUM_FLOAT) fault = "type is not a farsum_type";
  if (input->memory != FARSUM_HOST && input->memory != FARSUM_DEVICE) fault = "memory is not a farsum_memory";
  if (input->stride > MOST_STRIDE || input->stride < -MOST_STRIDE) fault = "the stride is above 2^32 bytes";
  if (!input->y != !input->z) fault = "y and z must be given together";
  if (components == 1 && input->y) fault = "y and z must be null in an array of scalars";
  for (size_t i = 0; i < sizeof input->reserved / sizeof *input->reserved; i++)
    if (input->reserved[i]) fault = "the reserved fields must be zero";
  return fault ? fs_fail(error, FARSUM_ERROR_ARRAY, "%s: %s", name, fault) : FARSUM_OK;
}

farsum_status fs_view_input(fs_error *error, const char *name, const farsum_input *input, int64_t count,
                            int components, fs_view *view) {
  *view = (fs_view){.count = count, .components = components};
  if (count > 0 && (!input || !input->data))
    return fs_fail(error, FARSUM_ERROR_NULL, "%s: null pointer", name);
  if (!input) return FARSUM_OK;
  FS_TRY(check_description(error, name, input, components));
  view->single = input->type == FARSUM_FLOAT;
  view->on_device = input->memory == FARSUM_DEVICE;
  if (count == 0) return FARSUM_OK;

  const int64_t size = view->single ? sizeof(float) : sizeof(double),
                packed = input->y ? size : components * size;
  const void *const split[3] = {input->data, input->y, input->z};
  view->stride = input->stride ? input->stride : packed;
  for (int k = 0; k < FS_MIN(components, 3); k++) {
    view->component[k] = input->y ? (char *)split[k] : (char *)input->data + k * size;
    if ((uintptr_t)view->component[k] % (uintptr_t)size || view->stride % size)
      return fs_fail(error, FARSUM_ERROR_ARRAY, "%s: a pointer or the stride is not a multiple of %d bytes",
                     name, (int)size);
  }
  if (view->stride < packed && view->stride > -packed)
    return fs_fail(error, FARSUM_ERROR_ARRAY, "%s: with a stride of %d bytes the particles overlap", name,
                   (int)view->stride);
  return FARSUM_OK;
}

farsum_status fs_view_output(fs_error *error, const char *name, const farsum_output *output, int64_t count,
                             int components, fs_view *view) {
  *view = (fs_view){.components = components};
  if (!output) return FARSUM_OK;
  farsum_input same = {output->data, output->type, output->memory, output->stride, output->y, output->z, {0}};
  for (size_t i = 0; i < sizeof same.reserved / sizeof *same.reserved; i++)
    same.reserved[i] = output->reserved[i];
  FS_TRY(fs_view_input(error, name, &same, count, components, view));
  view->add = output->add != 0;
  return FARSUM_OK;
}

farsum_status fs_check_reach(fs_error *error, const char *name, const fs_view *view,
                             const fs_backend *backend, void *state) {
  if (!view->component[0]) return FARSUM_OK;
  if (backend->check_view) return backend->check_view(state, view, name);
  if (!view->on_device) return FARSUM_OK;
  return fs_fail(error, FARSUM_ERROR_POINTER, "%s: a device array, but the plan runs on the CPU back end",
                 name);
}
