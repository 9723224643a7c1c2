! Rank r holds the charge r + 1 at z = r, under the index 10 r. The pair of ranks 0 and 2 is excluded.
program ranks
  use, intrinsic :: iso_c_binding
  use farsum_molecules
  use farsum_mpi
  use mpi_f08
  implicit none

  integer, parameter :: dp = c_double
  integer(c_int64_t), parameter :: one = 1
  real(dp), parameter :: exact(0:2) = [2, 4, 2], field(0:2) = [-2, -2, 2]
  real(dp), target :: x(3, 1), q(1), potential(1), induced(3, 1), volume(1) = 0.01_dp, undamped(1) = 0
  real(dp) :: energy(1)
  integer(c_int64_t), target :: indices(1), pair(2) = [0, 20]
  integer :: rank
  type(c_ptr) :: plan

  call mpi_init()
  call mpi_comm_rank(mpi_comm_world, rank)
  x(:, 1) = [0, 0, rank]
  q = rank + 1
  indices = 10 * rank
  call require(farsum_mpi_plan_create(mpi_comm_null%mpi_val, plan) == FARSUM_ERROR_MPI, 'no communicator')
  call ok(farsum_mpi_plan_create(mpi_comm_world%mpi_val, plan))
  call ok(farsum_set_exclusions(plan, merge(one, 0 * one, rank == 1), farsum_in(pair(1:1)), farsum_in(pair(2:2))))
  call ok(farsum_mpi_set_indices(plan, one, farsum_in(indices)))
  call ok(farsum_set_points(plan, one, farsum_in(x), n_targets=0 * one))
  call ok(farsum_run(plan, charges=farsum_in(q), potential=farsum_out(potential), energies=energy))
  call require(abs(potential(1) / exact(rank) - 1) <= 1e-6_dp, 'the potential')
  call require(abs(energy(1) / 8 - 1) <= 1e-6_dp, 'the energy')

  ! The middle charge is in a field of 3 - 1, and the others in that of the middle one.
  call ok(farsum_set_polarization(plan, one, FARSUM_POLARIZATION_DIRECT, farsum_in(volume), dampings=farsum_in(undamped)))
  call ok(farsum_run(plan, charges=farsum_in(q), induced_dipoles=farsum_out(induced)))
  call require(abs(induced(3, 1) / (volume(1) * field(rank)) - 1) <= 1e-6_dp, 'the induced dipole')

  call ok(farsum_mpi_set_indices(plan, one))
  call require(farsum_set_points(plan, one, farsum_in(x), n_targets=0 * one) == FARSUM_ERROR_VALUE, &
    'by default no source has the index 20')
  call farsum_plan_destroy(plan)
  call mpi_finalize()

contains

  subroutine require(condition, what)
    logical, intent(in) :: condition
    character(*), intent(in) :: what
    if (condition) return
    print '(4a)', 'failed: ', what, '; the message is: ', farsum_message(plan)
    call mpi_abort(mpi_comm_world, 1)
  end subroutine

  subroutine ok(status)
    integer(c_int), intent(in) :: status
    call require(status == FARSUM_OK, farsum_status_text(status))
  end subroutine
end program
