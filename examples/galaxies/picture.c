/* Starlight on a black sky: old yellow stars in the centres, young blue ones from the discs' rims. */
#include "galaxies.h"

#include <stdio.h>

enum { WIDTH = 1100, HEIGHT = 520, CLUSTER_EVERY = 61 };
static const double field_width = 35, roll = -0.08;

static float sky[HEIGHT][WIDTH][3]; /* light per unit area */

/* Spreads light as a Gaussian whose width is `blur` pixels. */
static void add_light(double x, double y, double blur, double light, const double colour[3]) {
  const double reach = 3 * blur, pixel = field_width / WIDTH;
  if (!(x > -reach && x < WIDTH + reach && y > -reach && y < HEIGHT + reach)) return;
  const double peak = light / (6.283 * blur * blur * pixel * pixel);
  for (int row = (int)fmax(0, y - reach); row < (int)fmin(HEIGHT, y + reach + 1); row++)
    for (int column = (int)fmax(0, x - reach); column < (int)fmin(WIDTH, x + reach + 1); column++) {
      const double square = (column - x) * (column - x) + (row - y) * (row - y);
      const double value = peak * exp(-square / (2 * blur * blur));
      for (int k = 0; k < 3; k++) sky[row][column][k] += (float)(value * colour[k]);
    }
}

static void add_star(const body *star, bool is_cluster) {
  static const double old[3] = {1, 0.72, 0.42}, young[3] = {0.34, 0.58, 1};
  const double youth = 1 - exp(-pow(star->birth_radius / 1.3, 2)), scale = WIDTH / field_width;
  const double *at = star->position;
  const double x = WIDTH / 2.0 + scale * (at[0] * cos(roll) - at[1] * sin(roll));
  const double y = HEIGHT / 2.0 - scale * (at[0] * sin(roll) + at[1] * cos(roll));
  double colour[3];
  for (int k = 0; k < 3; k++) colour[k] = old[k] + youth * (young[k] - old[k]);
  add_light(x, y, 1.3 + 1.2 * youth, 0.65 * star->mass, colour);
  add_light(x, y, 7, 0.35 * star->mass, colour);
  if (is_cluster) add_light(x, y, 0.6, 2 * youth * star->mass, colour);
}

/* One stretch for all three channels keeps the hue of the bright parts. */
static void put_pixel(const float light[3], FILE *file) {
  const double faint = 1.5e-4, bright = 0.04;
  const double mean = (light[0] + light[1] + light[2]) / 3 + 1e-30;
  const double gain = asinh(mean / faint) / asinh(bright / faint) / mean;
  for (int k = 0; k < 3; k++) putc((int)(255 * fmin(1, 0.85 * gain * light[k])), file);
}

bool write_picture(const char *path, const body *bodies, int count) {
  for (int i = 0; i < count; i++)
    if (bodies[i].birth_radius > 0) add_star(&bodies[i], i % CLUSTER_EVERY == 0);
  FILE *file = fopen(path, "wb");
  if (!file) return false;
  fprintf(file, "P6\n%d %d\n255\n", WIDTH, HEIGHT);
  for (int row = 0; row < HEIGHT; row++)
    for (int column = 0; column < WIDTH; column++) put_pixel(sky[row][column], file);
  const bool written = !ferror(file);
  return fclose(file) == 0 && written;
}
