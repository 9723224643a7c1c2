/* "kspace_style farsum" for LAMMPS: the whole Coulomb sum, near and far. doc/lammps.md is the manual.
 * Define FARSUM_MPI to run on several ranks. */
#ifdef FARSUM_MPI
#include <farsum_mpi.h>
#endif
#include <farsum.h>

#include <atom.h>
#include <comm.h>
#include <domain.h>
#include <error.h>
#include <force.h>
#include <kspace.h>
#include <neighbor.h>
#include <pair.h>

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

namespace {

using namespace LAMMPS_NS;

farsum_input reading(const void *data, farsum_type type = FARSUM_DOUBLE) {
  farsum_input array{};
  array.data = data;
  array.type = type;
  return array;
}

farsum_output writing(void *data) {
  farsum_output array{};
  array.data = data;
  return array;
}

struct Pairs {
  std::vector<int64_t> first, second;
  std::vector<double> scales;
};

class Farsum final : public KSpace {
public:
  explicit Farsum(LAMMPS *lammps) : KSpace(lammps) { scale = 1; }

  void settings(int count, char **words) override {
    const std::array<std::string, 3> backends = {"auto", "cpu", "cuda"};
    const auto backend = std::find(backends.begin(), backends.end(), count == 2 ? words[1] : "auto");
    require(count >= 1 && count <= 2 && backend != backends.end(), "expected TOL [auto|cpu|cuda]");
    const double tolerance = utils::numeric(FLERR, words[0], false, lmp);
    create_plan();
    check(farsum_set_tolerance(plan.get(), tolerance));
    check(farsum_set_backend(plan.get(), static_cast<farsum_backend>(backend - backends.begin())));
    check(farsum_set_refit(plan.get(), 1));
  }

  void init() override {
    require(atom->q_flag && atom->tag_enable, "the atoms need charges and IDs");
    require(domain->dimension == 3, "the system must have three dimensions");
    require(atom->molecular != Atom::TEMPLATE, "it cannot find the special bonds of atom_style template");
    require(!slabflag, "remove kspace_modify slab; a boundary that is not periodic is enough");
    int rank;
    require(!force->pair || !(force->pair->extract("cut_coul", rank) || force->pair_match("coul", 0)),
            "it sums near pairs too, so choose a pair style without a Coulomb term");
    check(farsum_set_threads(plan.get(), comm->nthreads));
    is_ordered = false;
  }

  void setup() override {}

  void compute(int eflag, int vflag) override {
    ev_init(eflag, vflag);
    require(!vflag_atom, "it has no virial for each atom; name the other terms in compute stress/atom");
    if (!is_ordered || neighbor->ago == 0) {
      order_atoms();
      set_exclusions();
    }
    set_points();
    sum();
  }

private:
  using Vector = std::array<double, 3>;

  std::unique_ptr<farsum_plan, void (*)(farsum_plan *)> plan{nullptr, farsum_plan_destroy};
  bool is_ordered = false;
  /* The plan has this rank's atoms by ID, an order that outlasts LAMMPS's sorting. */
  std::vector<int> order;
  std::vector<int64_t> ids;
  Pairs excluded;
  std::vector<Vector> positions, gradient;
  std::vector<double> charges, potential;

  /* Every rank must have the same condition, as they have the same status. */
  void require(bool condition, const char *cause) {
    if (!condition) error->all(FLERR, std::string("kspace_style farsum: ") + cause);
  }

  void check(farsum_status status) {
    if (status != FARSUM_OK) require(false, plan ? farsum_message(plan.get()) : farsum_status_text(status));
  }

  /* A plan without MPI has quicker methods. */
  void create_plan() {
    farsum_plan *created = nullptr;
#ifdef FARSUM_MPI
    check(comm->nprocs > 1 ? farsum_mpi_plan_create(world, &created) : farsum_plan_create(&created));
#else
    require(comm->nprocs == 1, "for several ranks, compile the plug-in with -DFARSUM_MPI");
    check(farsum_plan_create(&created));
#endif
    plan.reset(created);
  }

  void order_atoms() {
    order.resize(atom->nlocal);
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(), [&](int i, int j) { return atom->tag[i] < atom->tag[j]; });
    ids.resize(order.size());
    std::transform(order.begin(), order.end(), ids.begin(), [&](int i) { return atom->tag[i]; });
    is_ordered = true;
#ifdef FARSUM_MPI
    const farsum_input indices = reading(ids.data(), FARSUM_INT64);
    if (comm->nprocs > 1) check(farsum_mpi_set_indices(plan.get(), atom->nlocal, &indices));
#endif
  }

  /* What exclusions call an atom; -1 if it has been deleted, which only a lone rank can tell. */
  int64_t index_of(int64_t id) const {
    if (comm->nprocs > 1) return id;
    const auto found = std::lower_bound(ids.begin(), ids.end(), id);
    return found != ids.end() && *found == id ? found - ids.begin() : -1;
  }

  /* An atom lists its 1-2, 1-3 and 1-4 partners in turn, and nspecial has where each kind ends. */
  Pairs special_pairs() const {
    Pairs pairs;
    if (atom->molecular == Atom::ATOMIC) return pairs;
    for (const int i : order)
      for (int kind = 0, k = 0; kind < 3; kind++)
        for (const double factor = force->special_coul[kind + 1]; k < atom->nspecial[i][kind]; k++) {
          const int64_t own = index_of(atom->tag[i]), partner = index_of(atom->special[i][k]);
          if (factor == 1 || partner < own) continue;
          pairs.first.push_back(own);
          pairs.second.push_back(partner);
          pairs.scales.push_back(factor);
        }
    return pairs;
  }

  void set_exclusions() {
    Pairs pairs = special_pairs();
    int changed =
        pairs.first != excluded.first || pairs.second != excluded.second || pairs.scales != excluded.scales;
    MPI_Allreduce(MPI_IN_PLACE, &changed, 1, MPI_INT, MPI_LOR, world);
    if (!changed) return;
    const farsum_input first = reading(pairs.first.data(), FARSUM_INT64),
                       second = reading(pairs.second.data(), FARSUM_INT64),
                       scales = reading(pairs.scales.data());
    check(farsum_set_exclusions(plan.get(), static_cast<int64_t>(pairs.first.size()), &first, &second,
                                &scales));
    excluded = std::move(pairs);
  }

  void set_points() {
    const double *h = domain->h; /* xx, yy, zz, yz, xz, xy */
    const bool skewed = domain->triclinic;
    const double cell[9] = {h[0], 0, 0, skewed ? h[5] : 0, h[1], 0, skewed ? h[4] : 0, skewed ? h[3] : 0,
                            h[2]};
    check(farsum_set_cell(plan.get(), cell, domain->periodicity));
    positions.resize(order.size());
    for (size_t k = 0; k < order.size(); k++) std::copy_n(atom->x[order[k]], 3, positions[k].begin());
    const farsum_input sources = reading(positions.data());
    check(farsum_set_points(plan.get(), atom->nlocal, &sources, 0, nullptr));
  }

  void sum() {
    charges.resize(order.size());
    potential.resize(order.size());
    gradient.resize(order.size());
    for (size_t k = 0; k < order.size(); k++) charges[k] = atom->q[order[k]];
    const farsum_input strengths = reading(charges.data());
    const farsum_output potentials = writing(potential.data()), gradients = writing(gradient.data());
    double tensor[9];
    farsum_job job{};
    job.charges = &strengths;
    job.gradient = &gradients;
    if (eflag_atom) job.potential = &potentials;
    if (eflag_global) job.energies = &energy;
    if (vflag_global) job.virials = tensor;
    check(farsum_set_prefactor(plan.get(), force->qqrd2e * scale));
    check(farsum_run(plan.get(), &job));

    for (size_t k = 0; k < order.size(); k++) {
      for (int axis = 0; axis < 3; axis++) atom->f[order[k]][axis] -= charges[k] * gradient[k][axis];
      if (eflag_atom) eatom[order[k]] += charges[k] * potential[k] / 2;
    }
    const int components[6] = {0, 4, 8, 1, 2, 5};
    for (int k = 0; k < 6 && vflag_global; k++) virial[k] = tensor[components[k]];
  }
};

/* What LAMMPS's loader reads, which the headers that it installs do not declare. */
struct Registration {
  const char *version, *kind, *name, *description, *author;
  KSpace *(*create)(LAMMPS *);
  void *library;
};

} // namespace

extern "C" void lammpsplugin_init(void *lammps, void *library, void *enrol) {
  Registration style = {static_cast<LAMMPS *>(lammps)->version,
                        "kspace",
                        "farsum",
                        "Coulomb forces by the fast multipole method",
                        "the farsum authors",
                        [](LAMMPS *owner) -> KSpace * { return new Farsum(owner); },
                        library};
  reinterpret_cast<void (*)(Registration *, void *)>(enrol)(&style, lammps);
}
