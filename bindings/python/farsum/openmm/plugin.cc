// An OpenMM force that farsum computes. On the CUDA platform, positions and forces stay on the GPU.
// SPDX-License-Identifier: BSD-3-Clause
#include <memory>
#include <vector>

#include <farsum_molecules.h>
#include <openmm/Force.h>
#include <openmm/OpenMMException.h>
#include <openmm/System.h>
#include <openmm/internal/ContextImpl.h>
#include <openmm/internal/CustomCPPForceImpl.h>
#if FARSUM_OPENMM_CUDA
#include <openmm/common/ContextSelector.h>
#include <openmm/cuda/CudaContext.h>
#endif

using namespace OpenMM;

namespace {

struct FarsumForce : Force {
  farsum_plan *(*makePlan)();  // with all options but the cell; null on failure
  std::vector<double> moments; // for each atom a charge, and perhaps a dipole and a quadrupole
  int atoms, columns;
  bool periodic;
  farsum_part part;

  bool usesPeriodicBoundaryConditions() const override { return periodic; }
  ForceImpl *createImpl() const override;
};

// Packed arrays, all on the host or all on the device.
struct Arrays {
  farsum_memory memory;
  const void *positions;
  const double *moments;
  void *forces;
};

class Sum {
public:
  explicit Sum(const FarsumForce &force) : force(force), plan(force.makePlan(), farsum_plan_destroy) {
    if (!plan) throw OpenMMException("farsum: no plan could be made");
    check(farsum_set_refit(plan.get(), 1));
  }

  void useGpu(int device) {
    check(farsum_set_device(plan.get(), device));
    check(farsum_set_backend(plan.get(), FARSUM_BACKEND_CUDA));
  }

  double run(ContextImpl &context, Arrays arrays, void *stream, bool withEnergy) {
    Vec3 edge[3];
    double cell[9], energy = 0;
    context.getPeriodicBoxVectors(edge[0], edge[1], edge[2]);
    for (int i = 0; i < 9; i++) cell[i] = edge[i / 3][i % 3];
    farsum_input positions{}, moments[3]{};
    farsum_output forces{};
    positions.data = arrays.positions, forces.data = arrays.forces;
    positions.memory = forces.memory = arrays.memory;
    farsum_job job{};
    const farsum_input **const field[] = {&job.charges, &job.dipoles, &job.quadrupoles};
    for (int degree = 0; degree * degree < force.columns && degree < 3; degree++) {
      moments[degree].data = arrays.moments + degree * degree, moments[degree].memory = arrays.memory;
      moments[degree].stride = force.columns * int64_t(sizeof(double)), *field[degree] = &moments[degree];
    }
    job.force = &forces, job.part = force.part;
    job.energies = withEnergy ? &energy : nullptr;
    check(farsum_set_stream(plan.get(), stream));
    check(farsum_set_cell(plan.get(), force.periodic ? cell : nullptr, nullptr));
    check(farsum_set_points(plan.get(), force.atoms, &positions, 0, nullptr));
    check(farsum_run(plan.get(), &job));
    return energy;
  }

private:
  void check(farsum_status status) const {
    if (status != FARSUM_OK) throw OpenMMException(std::string("farsum: ") + farsum_message(plan.get()));
  }

  const FarsumForce &force;
  std::unique_ptr<farsum_plan, void (*)(farsum_plan *)> plan;
};

#if FARSUM_OPENMM_CUDA

// OpenMM keeps its atoms in an order of its own, and their forces in fixed point.
const char *const KERNELS = R"(
KERNEL void gather(GLOBAL const real4 *posq, GLOBAL const real4 *correction, GLOBAL const int *atom,
                   GLOBAL double *positions) {
  for (int i = GLOBAL_ID; i < ATOMS; i += GLOBAL_SIZE) {
    double x = posq[i].x, y = posq[i].y, z = posq[i].z;
#ifdef USE_MIXED_PRECISION
    x += correction[i].x, y += correction[i].y, z += correction[i].z;
#endif
    GLOBAL double *own = positions + 3 * (size_t)atom[i];
    own[0] = x, own[1] = y, own[2] = z;
  }
}

KERNEL void scatter(GLOBAL const double *forces, GLOBAL const int *atom, GLOBAL mm_ulong *sums) {
  for (int i = GLOBAL_ID; i < ATOMS; i += GLOBAL_SIZE)
    for (int k = 0; k < 3; k++)
      ATOMIC_ADD(&sums[i + k * PADDED_ATOMS], (mm_ulong)(mm_long)(forces[3 * (size_t)atom[i] + k] * 0x100000000));
}
)";

class SumOnGpu {
public:
  SumOnGpu(const FarsumForce &force, CudaContext &gpu) : gpu(gpu), atoms(force.atoms) {
    const ContextSelector selected(gpu);
    positions.initialize<double>(gpu, 3 * atoms, "farsumPositions");
    forces.initialize<double>(gpu, 3 * atoms, "farsumForces");
    moments.initialize<double>(gpu, force.moments.size(), "farsumMoments");
    moments.upload(force.moments);
    const ComputeProgram program =
        gpu.compileProgram(KERNELS, {{"ATOMS", std::to_string(atoms)},
                                     {"PADDED_ATOMS", std::to_string(gpu.getPaddedNumAtoms())}});
    gather = program->createKernel("gather"), scatter = program->createKernel("scatter");
    gather->addArg(gpu.getPosq());
    gather->addArg(gpu.getUseMixedPrecision() ? gpu.getPosqCorrection() : gpu.getPosq());
    gather->addArg(gpu.getAtomIndexArray());
    gather->addArg(positions);
    scatter->addArg(forces);
    scatter->addArg(gpu.getAtomIndexArray());
    scatter->addArg(gpu.getLongForceBuffer());
    sum = std::make_unique<Sum>(force);
    sum->useGpu(gpu.getDeviceIndex());
  }

  // The plan's memory belongs to OpenMM's CUDA context.
  ~SumOnGpu() {
    const ContextSelector selected(gpu);
    sum.reset();
  }

  double run(ContextImpl &context, bool withForces, bool withEnergy) {
    const ContextSelector selected(gpu);
    gather->execute(atoms);
    const double energy =
        sum->run(context, {FARSUM_DEVICE, address(positions), address(moments), address(forces)},
                 gpu.getCurrentStream(), withEnergy);
    if (withForces) scatter->execute(atoms);
    return energy;
  }

private:
  double *address(ComputeArray &array) const {
    return reinterpret_cast<double *>(gpu.unwrap(array).getDevicePointer());
  }

  CudaContext &gpu;
  int atoms;
  ComputeArray positions, moments, forces;
  ComputeKernel gather, scatter;
  std::unique_ptr<Sum> sum;
};

#endif

class FarsumForceImpl : public CustomCPPForceImpl {
public:
  explicit FarsumForceImpl(const FarsumForce &force) : CustomCPPForceImpl(force), force(force) {}

  const Force &getOwner() const override { return force; }

  void initialize(ContextImpl &context) override {
#if FARSUM_OPENMM_CUDA
    if (context.getPlatform().getName() == "CUDA") {
      const auto &gpus = static_cast<CudaPlatform::PlatformData *>(context.getPlatformData())->contexts;
      if (gpus.size() > 1) throw OpenMMException("farsum: the plug-in takes one GPU");
      onGpu = std::make_unique<SumOnGpu>(force, *gpus[0]);
      return;
    }
#endif
    onHost = std::make_unique<Sum>(force);
    CustomCPPForceImpl::initialize(context);
  }

  double calcForcesAndEnergy(ContextImpl &context, bool withForces, bool withEnergy, int groups) override {
#if FARSUM_OPENMM_CUDA
    if (onGpu)
      return unsigned(groups) >> force.getForceGroup() & 1 ? onGpu->run(context, withForces, withEnergy) : 0;
#endif
    return CustomCPPForceImpl::calcForcesAndEnergy(context, withForces, withEnergy, groups);
  }

  double computeForce(ContextImpl &context, const std::vector<Vec3> &positions,
                      std::vector<Vec3> &forces) override {
    static_assert(sizeof(Vec3) == 3 * sizeof(double));
    return onHost->run(context, {FARSUM_HOST, positions.data(), force.moments.data(), forces.data()}, nullptr,
                       true);
  }

private:
  const FarsumForce &force;
  std::unique_ptr<Sum> onHost;
#if FARSUM_OPENMM_CUDA
  std::unique_ptr<SumOnGpu> onGpu;
#endif
};

ForceImpl *FarsumForce::createImpl() const { return new FarsumForceImpl(*this); }

} // namespace

// Returns the force's index. Each particle of the system has 1 or 10 columns of moments.
extern "C" int farsum_openmm_add_force(System *system, farsum_plan *(*makePlan)(), const double *moments,
                                       int columns, int periodic, farsum_part part) {
  auto *force = new FarsumForce;
  force->makePlan = makePlan, force->periodic = periodic, force->part = part;
  force->atoms = system->getNumParticles(), force->columns = columns;
  force->moments.assign(moments, moments + size_t(force->atoms) * columns);
  return system->addForce(force);
}
