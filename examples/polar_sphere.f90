! The potential and the field around a charged, polarised sphere, from charges and dipoles on its surface.
!
!   gfortran polar_sphere.f90 $(pkg-config --cflags --libs farsum-fortran)
program polar_sphere
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  use farsum
  implicit none

  integer(c_int64_t), parameter :: n = 6000, probes = 500
  real(c_double), parameter :: charge = 2, moment(3) = [0.0_c_double, 0.0_c_double, 0.5_c_double]
  real(c_double), allocatable, target :: x(:, :), q(:), d(:, :), at(:, :), potential(:), gradient(:, :)
  real(c_double) :: error
  type(c_ptr) :: plan

  allocate (x, source=sphere(n))
  allocate (q(n), source=charge / n)
  allocate (d, source=spread(moment / n, 2, n))
  allocate (at, source=2 * sphere(probes))
  allocate (potential(probes), gradient(3, probes))

  call check(farsum_plan_create(plan))
  call check(farsum_set_tolerance(plan, 1e-6_c_double))
  call check(farsum_set_points(plan, n, farsum_in(x), probes, farsum_in(at)))
  call check(farsum_run(plan, charges=farsum_in(q), dipoles=farsum_in(d), &
                        potential=farsum_out(potential), gradient=farsum_out(gradient)))
  call farsum_plan_destroy(plan)

  ! From outside, an even shell looks like a point at its centre.
  error = maxval(abs(potential - (charge / 2 + matmul(moment, at) / 8)))
  print '(a, 2f8.4)', 'potential at radius 2, from pole to pole: ', potential(1), potential(probes)
  print '(a, 2f8.4)', 'strength of the field there:              ', norm2(gradient(:, [1_c_int64_t, probes]), 1)
  print '(a, es8.1)', 'largest difference from a point source:   ', error
  if (.not. error < 1e-4_c_double) error stop 1
  deallocate (x, q, d, at, potential, gradient)

contains

  ! Points spread evenly over the unit sphere, along a golden spiral.
  function sphere(count) result(points)
    integer(c_int64_t), intent(in) :: count
    real(c_double) :: points(3, count), z, angle
    integer(c_int64_t) :: i
    do i = 1, count
      z = 1 - real(2 * i - 1, c_double) / count
      angle = i * acos(-1.0_c_double) * (3 - sqrt(5.0_c_double))
      points(:, i) = [sqrt(1 - z**2) * cos(angle), sqrt(1 - z**2) * sin(angle), z]
    end do
  end function

  subroutine check(status)
    integer(c_int), intent(in) :: status
    if (status == FARSUM_OK) return
    write (error_unit, '(2a)') 'farsum: ', farsum_message(plan)
    error stop 1
  end subroutine
end program
