// farsum.h serves C++, and the installed kind of library links from it.
#include <farsum.h>

#include <cmath>
#include <string>

int main() {
  const double positions[] = {0, 0, 0, 0, 0, 2}, charges[] = {1, 3};
  double potential[2] = {};
  const farsum_status status = farsum_sum(2, positions, charges, 1e-9, potential, nullptr);
  const std::string version = std::to_string(FARSUM_VERSION_MAJOR) + "." +
                              std::to_string(FARSUM_VERSION_MINOR) + "." +
                              std::to_string(FARSUM_VERSION_PATCH);
  return status == FARSUM_OK && std::fabs(potential[0] - 1.5) < 1e-9 && version == farsum_version() ? 0 : 1;
}
