#include "tree_cases.h"

#include "support/random.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static const char *const layout_names[LAYOUTS] = {"uniform",   "Plummer",  "decades", "abyss", "grains",
                                                  "lattice",   "line",     "sheet",   "piles", "near pile",
                                                  "one point", "far away", "on faces"};

bool report_fault(const tree_case *input, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  printf("%s: ", input->name);
  vprintf(format, arguments);
  putchar('\n');
  va_end(arguments);
  return false;
}

recipe random_recipe(uint64_t seed, int most_points) {
  generator random = {seed};
  recipe drawn = {.kind = (layout)(seed % LAYOUTS), .targets = -1, .seed = seed};
  drawn.sources = (int)log_uniform(&random, most_points / 100.0, most_points);
  if (random_below(&random, 3) == 0) drawn.targets = (int)log_uniform(&random, 1, most_points);
  if (drawn.targets > drawn.sources && random_below(&random, 2))
    drawn.sources = 1 + random_below(&random, 20);
  drawn.leaf_size = (int)log_uniform(&random, 1, 60);
  drawn.expansion_cost = (int)log_uniform(&random, 0.5, 200);
  drawn.treecode = random_below(&random, 4) == 0;
  return drawn;
}

static double draw_radius(layout kind, generator *random) {
  if (kind == PLUMMER) return 1 / sqrt(pow(uniform(random, 0, 0.9999), -2.0 / 3) - 1);
  if (kind == DECADES) return log_uniform(random, 1e-30, 1);
  return kind == ABYSS ? log_uniform(random, 1e-60, 1) : 1;
}

static void draw_point(layout kind, generator *random, double point[3]) {
  const double radius = draw_radius(kind, random);
  const bool special = random_below(random, 4) > 0, rare = random_below(random, 300) == 0;
  generator site = {(uint64_t)log_uniform(random, 1, 30)};
  for (int k = 0; k < 3; k++) {
    double x = radius * uniform(random, -1, 1);
    if (kind == GRAINS && special) x = 0.75 + 0x1p-53 * random_below(random, 5000);
    if (kind == LATTICE) x = random_below(random, 17);
    if ((kind == LINE && k != 1) || (kind == SHEET && k == 2) || kind == ONE_POINT) x = -3.25;
    if (kind == PILES && special) x = uniform(&site, -1, 1);
    if (kind == NEAR_PILE && special) x = rare ? 0.3 + 1e-11 : 0.3;
    if (kind == FAR_AWAY) x = 1e25 * (x + 1e9 * (k - 1));
    point[k] = x;
  }
}

static void move_to_faces(const tree_case *made, const fs_extent *extent, int count, generator *random) {
  const fs_frame *frame = &made->spec.frame;
  for (int i = 0; i < 3 * count; i++) {
    const int k = i % 3;
    const double step = ldexp(frame->side, -1 - random_below(random, 6));
    const double steps = round((fs_to_frame(frame, made->xyz[i], k) - frame->corner[k]) / step);
    double x = (frame->corner[k] + steps * step) / frame->scale + frame->shift[k];
    if (random_below(random, 2)) x = nextafter(x, -INFINITY);
    if (x >= extent->low[k] && x <= extent->high[k]) made->xyz[i] = x;
  }
}

static fs_view view_of(double *xyz, int count) {
  return (fs_view){.component = {(char *)xyz, (char *)(xyz + 1), (char *)(xyz + 2)},
                   .stride = 3 * sizeof(double),
                   .count = count,
                   .components = 3};
}

fs_points view_points(double *xyz, int sources, int targets) {
  fs_points points = {.sources = view_of(xyz, sources), .separate_targets = targets >= 0};
  if (targets >= 0) points.targets = view_of(xyz + 3 * sources, targets);
  return points;
}

tree_case make_case(recipe from) {
  generator random = {~from.seed};
  const int count = from.sources + FS_MAX(from.targets, 0);
  tree_case made = {.xyz = calloc((size_t)count + 1, 3 * sizeof(double)),
                    .spec = {.leaf_size = from.leaf_size,
                             .expansion_cost = from.expansion_cost,
                             .treecode = from.treecode}};
  if (!made.xyz) abort();
  (void)snprintf(made.name, sizeof made.name, "%s, seed %d, %d sources, %d targets, leaf %d, cost %d%s",
                 layout_names[from.kind], (int)from.seed, from.sources, from.targets, from.leaf_size,
                 from.expansion_cost, from.treecode ? ", treecode" : "");
  for (int i = 0; i < count; i++) draw_point(from.kind, &random, made.xyz + 3 * i);
  made.points = view_points(made.xyz, from.sources, from.targets);
  const fs_extent extent = fs_survey_points(&made.points, 2);
  if (!fs_choose_frame(&extent, count, 0.4 * from.leaf_size, &made.spec.frame)) abort();
  if (from.kind == ON_FACES) move_to_faces(&made, &extent, count, &random);
  return made;
}
