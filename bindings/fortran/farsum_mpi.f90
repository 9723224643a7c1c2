! farsum_mpi.h for Fortran, with all of the module farsum. It only declares, so it compiles without MPI; a
! program that calls these links libfarsum_mpi.
! SPDX-License-Identifier: BSD-3-Clause
module farsum_mpi
  use, intrinsic :: iso_c_binding, only: c_int, c_int64_t, c_ptr
  use farsum
  implicit none
  private :: c_int, c_int64_t, c_ptr

  interface
    ! With the module mpi_f08, pass comm%mpi_val.
    integer(c_int) function farsum_mpi_plan_create(comm, plan) bind(c, name='farsum_mpi_plan_create_fortran')
      import
      integer(c_int), value :: comm
      type(c_ptr), intent(out) :: plan
    end function

    integer(c_int) function farsum_mpi_set_indices(plan, n_sources, indices) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int64_t), value :: n_sources
      type(farsum_input), intent(in), optional :: indices
    end function
  end interface
end module
