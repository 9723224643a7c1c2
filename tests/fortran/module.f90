! What the module adds to the header: strings, descriptions of arrays, and a job by keywords.
program test_module
  use, intrinsic :: iso_c_binding
  use farsum
  implicit none

  integer, parameter :: dp = c_double
  integer(c_int64_t), parameter :: n = 20, vectors = 2
  real(dp), target :: x(3, n), q(n, vectors), d(3, n, vectors)
  real(dp) :: exact(0:3, n, vectors) ! the potential of the charges, and its gradient
  type(c_ptr) :: plan

  call make_problem()
  call ok(farsum_plan_create(plan))
  call strings()
  call one_call()
  call sections()
  call fields_of_a_type()
  call vectors_in_any_order()
  call job_by_keywords()
  call excluded_pairs()
  call periodic_chain()
  call batch_by_keywords()
  call bad_dimensions()
  call empty_arrays()
  call farsum_plan_destroy(plan)

contains

  subroutine require(condition, what)
    logical, intent(in) :: condition
    character(*), intent(in) :: what
    if (condition) return
    print '(4a)', 'failed: ', what, '; the message is: ', farsum_message(plan)
    error stop 1
  end subroutine

  subroutine ok(status)
    integer(c_int), intent(in) :: status
    call require(status == FARSUM_OK, farsum_status_text(status))
  end subroutine

  elemental logical function near(a, b)
    real(dp), intent(in) :: a, b
    near = abs(a - b) <= 1e-6_dp * (1 + abs(b))
  end function

  subroutine make_problem()
    integer :: i, j, v
    x = reshape([(sin(real(i, dp)**2), i = 1, size(x))], shape(x))
    q = reshape([(cos(real(i, dp)), i = 1, size(q))], shape(q))
    d = reshape([(cos(real(i, dp)**2), i = 1, size(d))], shape(d))
    exact = 0
    do v = 1, vectors
      do i = 1, n
        do j = 1, n
          associate (r => norm2(x(:, i) - x(:, j)))
            if (i /= j) exact(:, i, v) = exact(:, i, v) + q(j, v) * [1 / r, (x(:, j) - x(:, i)) / r**3]
          end associate
        end do
      end do
    end do
  end subroutine

  subroutine strings()
    character(20) :: version
    write (version, '(i0, 2(".", i0))') FARSUM_VERSION_MAJOR, FARSUM_VERSION_MINOR, FARSUM_VERSION_PATCH
    call require(farsum_version() // '!' == trim(version) // '!', 'version')
    call require(farsum_status_text(FARSUM_ERROR_OUT_OF_MEMORY) == 'out of memory', 'status text')
    call require(farsum_report_name(FARSUM_REPORT_P2P_SECONDS) == 'p2p_seconds', 'report name')
    call require(len(farsum_report_name(1000)) == 0, 'no report name')
    call require(len(farsum_message(plan)) == 0, 'no message')
    call require(farsum_set_tolerance(plan, 0.5_dp) == FARSUM_ERROR_TOLERANCE, 'refusal')
    call require(index(farsum_message(plan), 'tolerance: 0.5') == 1, 'message')
  end subroutine

  subroutine one_call()
    real(dp) :: gradient(3, n)
    call ok(farsum_sum(n, x, q(:, 1), 1e-6_dp, gradient=gradient))
    call require(all(near(gradient, exact(1:, :, 1))), 'farsum_sum')
  end subroutine

  ! Gaps, a reversed axis and floats.
  subroutine sections()
    real(dp), target :: table(-1:n - 2, 0:6), reversed(n)
    real(c_float), target :: fields(5, n)
    table(:, 1:5:2) = transpose(x)
    reversed = q(n:1:-1, 1)
    fields = 7
    call ok(farsum_set_points(plan, n, farsum_in(table(:, 1:5:2), component_dim=2), 0_c_int64_t))
    call ok(farsum_evaluate(plan, farsum_in(reversed(n:1:-1)), farsum_out(fields(1, :)), farsum_out(fields(2:4, :))))
    call require(all(near(real(fields(1:4, :), dp), exact(:, :, 1))), 'sections')
    call require(all(near(real(fields(5, :), dp), 7.0_dp)), 'beside a section')
  end subroutine

  subroutine fields_of_a_type()
    type particle
      integer :: id
      real(dp) :: x, y, z, charge, potential
    end type
    type(particle), target :: p(n)
    type(farsum_input) :: positions
    integer :: i
    p = [(particle(i, x(1, i), x(2, i), x(3, i), q(i, 1), 0), i = 1, n)]
    positions = farsum_in(p%x)
    call require(c_associated(positions%data, c_loc(p(1)%x)), 'a field is not copied')
    call ok(farsum_set_points(plan, n, positions, 0_c_int64_t))
    call ok(farsum_evaluate(plan, farsum_in(p%charge), farsum_out(p%potential)))
    call require(all(near(p%potential, exact(0, :, 1))), 'fields of a type')
  end subroutine

  subroutine vectors_in_any_order()
    real(dp), target :: potential(vectors, n), gradient(0:2, -4:n - 5, vectors), across(vectors, 3, n)
    call ok(farsum_set_points(plan, n, farsum_in(x), 0_c_int64_t))
    call ok(farsum_run(plan, charges=farsum_in(q, vector_dim=2), vectors=vectors, &
                       potential=farsum_out(potential, vector_dim=1), gradient=farsum_out(gradient)))
    call require(all(near(transpose(potential), exact(0, :, :))), 'vectors first')
    call require(all(near(gradient, exact(1:, :, :))), 'vectors last')
    across = 1
    call ok(farsum_run(plan, farsum_in(q, vector_dim=2), vectors=vectors, &
                       gradient=farsum_out(across, 2, 1, add=1)))
    call require(all(near(across(2, :, :), 1 + exact(1:, :, 2))), 'added')
  end subroutine

  subroutine job_by_keywords()
    integer(c_int32_t), target :: active(2) = [4, 0]
    real(dp), target :: potential(n), gradient(3, n), six(6, n), nine(9, 2), energy(1)
    type(farsum_input), target :: dipoles
    type(farsum_output), target :: hessian
    dipoles = farsum_in(d(:, :, 1))
    hessian = farsum_out(six)
    call ok(farsum_run(plan, farsum_job(dipoles=c_loc(dipoles), hessian=c_loc(hessian))))
    call ok(farsum_run(plan, dipoles=dipoles, active=farsum_in(active), n_active=2_c_int64_t, &
                       hessian_matrix=farsum_out(nine)))
    call require(all(near(nine([1, 5, 9, 2, 3, 6], :), six(:, active + 1))), 'active and hessian_matrix')
    call require(farsum_run(plan, dipoles=dipoles, active=farsum_in(active)) == FARSUM_ERROR_COUNT, 'no n_active')
    call ok(farsum_run(plan, dipoles=dipoles, potential=farsum_out(potential), gradient=farsum_out(gradient), &
                       hessian=farsum_out(six(6:1:-1, :)), energies=energy))
    call require(near(sum(d(:, :, 1) * gradient) / 2, energy(1)), 'energies')
    call require(all(near(nine([6, 3, 2, 9, 5, 1], :), six(:, active + 1))), 'hessian')
  end subroutine

  subroutine excluded_pairs()
    integer(c_int32_t), target :: pairs(2, 2) = reshape([0, 1, 4, 2], [2, 2])
    real(dp), target :: scales(2) = [0.0_dp, 0.25_dp], potential(n)
    real(dp) :: expected(n)
    integer :: k
    expected = exact(0, :, 1)
    do k = 1, size(scales)
      associate (i => pairs(1, k) + 1, j => pairs(2, k) + 1)
        expected([i, j]) = expected([i, j]) - (1 - scales(k)) * q([j, i], 1) / norm2(x(:, i) - x(:, j))
      end associate
    end do
    call ok(farsum_set_exclusions(plan, 2_c_int64_t, farsum_in(pairs(1, :)), farsum_in(pairs(2, :)), farsum_in(scales)))
    call ok(farsum_set_points(plan, n, farsum_in(x), 0_c_int64_t))
    call ok(farsum_evaluate(plan, farsum_in(q(:, 1)), farsum_out(potential)))
    call require(all(near(potential, expected)), 'exclusions')
    call ok(farsum_set_exclusions(plan, 0_c_int64_t))
  end subroutine

  ! Alternating charges a unit apart have an energy of -2 ln 2 a pair, and a virial only along their line.
  subroutine periodic_chain()
    real(dp), parameter :: along(3) = [0.6_dp, 0.0_dp, 0.8_dp]
    real(dp), target :: ions(3, 2), charges(2) = [1, -1]
    real(dp) :: cell(3, 3), energy(1), virial(3, 3, 1)
    ions = reshape([0 * along, along], shape(ions))
    cell = 0
    cell(:, 2) = 2 * along
    call require(farsum_set_cell(plan, cell) == FARSUM_ERROR_CELL, 'all three directions by default')
    call ok(farsum_set_cell(plan, cell, periodic=[0, 1, 0]))
    call ok(farsum_set_points(plan, 2_c_int64_t, farsum_in(ions), 0_c_int64_t))
    call ok(farsum_run(plan, farsum_in(charges), energies=energy, virials=virial))
    call require(near(energy(1), -2 * log(2.0_dp)), 'energy of a chain')
    call require(all(near(virial(:, :, 1), energy(1) * spread(along, 1, 3) * spread(along, 2, 3))), 'virial of a chain')
    call ok(farsum_set_cell(plan))
    call ok(farsum_set_points(plan, 2_c_int64_t, farsum_in(ions), 0_c_int64_t))
    call ok(farsum_run(plan, farsum_in(charges), energies=energy))
    call require(near(energy(1), -1.0_dp), 'open space again')
  end subroutine

  ! A chain along y and an open pair, with an empty system between them.
  subroutine batch_by_keywords()
    real(dp), target :: ions(3, 4), charges(4) = [1, 2, -1, -2]
    integer(c_int32_t), target :: systems(4) = [0, 2, 0, 2]
    real(dp) :: cells(3, 3, 3), energies(3), virials(3, 3, 3)
    integer(c_int) :: periodic(3, 3)
    ions = 0
    ions(2, 3:4) = 1
    cells = 0
    cells(2, 1, 1) = 2
    periodic = 0
    periodic(1, 1) = 1
    call ok(farsum_set_batch(plan, 3_c_int64_t, 4_c_int64_t, farsum_in(ions), farsum_in(systems), cells=cells, &
      periodic=periodic))
    call ok(farsum_run(plan, farsum_in(charges), energies=energies, virials=virials))
    call require(all(near(energies, [-2 * log(2.0_dp), 0.0_dp, -4.0_dp])), 'energies of a batch')
    call require(all(near(virials(2, 2, :), energies)), 'virials of a batch')
    call ok(farsum_set_batch(plan, farsum_batch()))
  end subroutine

  subroutine bad_dimensions()
    type(farsum_input) :: bad(5)
    integer :: i
    bad = [farsum_in(x, 3), farsum_in(x, 1, 2), farsum_in(x, 1, 1), farsum_in(q(:, 1), vector_dim=2), &
           farsum_in(d, vector_dim=1)]
    do i = 1, size(bad)
      call require(farsum_set_points(plan, n, bad(i), 0_c_int64_t) == FARSUM_ERROR_ARRAY, 'bad dimensions')
    end do
  end subroutine

  subroutine empty_arrays()
    real(dp), target :: potential(1)
    potential = 1
    call ok(farsum_set_points(plan, 0_c_int64_t, farsum_in(x(:, 1:0)), 1_c_int64_t, farsum_in(x(:, 1:1))))
    call ok(farsum_evaluate(plan, farsum_in(q(1:0, 1)), farsum_out(potential)))
    call require(near(potential(1), 0.0_dp), 'no sources')
  end subroutine
end program
