! A program written for FMM3D. Only its link line names farsum.
!
!   gfortran fmm3d_caller.f90 $(pkg-config --libs farsum-fmm3d)
program fmm3d_caller
  use, intrinsic :: iso_fortran_env, only: int64, real64
  implicit none
  external :: lfmm3d_s_c_g, l3ddirectcg

  integer(int64), parameter :: n = 5000, checked = 500
  real(real64), parameter :: eps = 1e-5_real64
  real(real64), save :: source(3, n), charge(n), pot(n), grad(3, n)
  real(real64) :: exact_pot(checked) = 0, exact_grad(3, checked) = 0, errors(2)
  integer(int64) :: i, ier

  source = reshape([(sin(real(i, real64)**2), i = 1, 3 * n)], shape(source))
  charge = [(cos(real(i, real64)), i = 1, n)]

  call lfmm3d_s_c_g(eps, n, source, charge, pot, grad, ier)
  call l3ddirectcg(1_int64, source, charge, n, source, checked, exact_pot, exact_grad, 1e-15_real64)

  errors = [norm2(pot(:checked) - exact_pot) / norm2(exact_pot), &
            norm2(grad(:, :checked) - exact_grad) / norm2(exact_grad)]
  print '(a, i0, a, 2es8.1)', 'ier = ', ier, '; relative errors of potential and gradient:', errors
  if (ier /= 0 .or. .not. all(errors <= eps)) error stop 1
end program
