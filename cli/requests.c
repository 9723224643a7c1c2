#include "requests.h"

bool writes_snapshot(const options *given) {
  return given->output && writer_for(given->output) == write_hdf5;
}

static read_request request_points(const options *given, const char *path, const char *columns,
                                   const char *columns_option) {
  return (read_request){.path = path,
                        .columns = columns,
                        .columns_option = columns_option,
                        .needed = 3,
                        .widest_unnamed = ROW_WIDTH,
                        .decimal_comma = given->decimal_comma,
                        .wants_softening = !given->softening.count,
                        .wants_labels = writes_snapshot(given),
                        .output = given->output,
                        .plot = given->plot};
}

read_request request_sources(const options *given) {
  read_request request = request_points(given, given->input, given->columns, "--columns");
  request.format = given->format;
  request.charges = given->charges.count ? &given->charges : NULL;
  if (!request.charges) request.needed = ROW_WIDTH;
  request.wants_labels &= !given->targets;
  request.picks_frame = given->frame != NOT_GIVEN;
  request.indexes_rows = given->exclusions;
  return request;
}

read_request request_targets(const options *given) {
  read_request request = request_points(given, given->targets, given->target_columns, "--target-columns");
  /* Once the sources are in another order than x, y, z, q, four unnamed columns here may be too. */
  if (given->columns) request.widest_unnamed = 3;
  return request;
}
