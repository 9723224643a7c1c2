! farsum.h for Fortran, under the same names; doc/fortran.md is the manual. A plan is a type(c_ptr), and an
! array that may be null in C is optional here. This one file is all that another compiler needs.
! SPDX-License-Identifier: BSD-3-Clause
module farsum
  use, intrinsic :: iso_c_binding, only: c_associated, c_char, c_double, c_f_pointer, c_float, c_funptr, &
    c_int, c_int32_t, c_int64_t, c_intptr_t, c_loc, c_null_char, c_null_ptr, c_ptr
  implicit none
  private :: c_associated, c_char, c_double, c_f_pointer, c_float, c_funptr, &
    c_int, c_int32_t, c_int64_t, c_intptr_t, c_loc, c_null_char, c_null_ptr, c_ptr

  integer(c_int), parameter :: FARSUM_VERSION_MAJOR = 0, FARSUM_VERSION_MINOR = 1, FARSUM_VERSION_PATCH = 0
  integer(c_int), parameter :: FARSUM_MAX_COUNT = 1000000000, FARSUM_MAX_ORDER = 63
  real(c_double), parameter :: FARSUM_MIN_TOLERANCE = 1e-12_c_double, FARSUM_MAX_TOLERANCE = 1e-2_c_double

  ! farsum_status
  enum, bind(c)
    enumerator :: FARSUM_OK = 0
    enumerator :: FARSUM_ERROR_NULL = 1
    enumerator :: FARSUM_ERROR_COUNT = 2
    enumerator :: FARSUM_ERROR_NOT_FINITE = 3
    enumerator :: FARSUM_ERROR_TOLERANCE = 4
    enumerator :: FARSUM_ERROR_ORDER = 5
    enumerator :: FARSUM_ERROR_OPTION = 6
    enumerator :: FARSUM_ERROR_ARRAY = 7
    enumerator :: FARSUM_ERROR_SEQUENCE = 8
    enumerator :: FARSUM_ERROR_NO_DEVICE = 9
    enumerator :: FARSUM_ERROR_POINTER = 10
    enumerator :: FARSUM_ERROR_OUT_OF_MEMORY = 11
    enumerator :: FARSUM_ERROR_DEVICE = 12
    enumerator :: FARSUM_ERROR_RANGE = 13
    enumerator :: FARSUM_ERROR_ACCURACY = 14
    enumerator :: FARSUM_ERROR_VALUE = 15
    enumerator :: FARSUM_ERROR_CELL = 16
    enumerator :: FARSUM_ERROR_NET_CHARGE = 17 ! no longer returned
    enumerator :: FARSUM_ERROR_MPI = 18
    enumerator :: FARSUM_ERROR_CANCELLED = 19
    enumerator :: FARSUM_ERROR_CONVERGENCE = 20
  end enum

  ! farsum_method
  enum, bind(c)
    enumerator :: FARSUM_FMM = 0
    enumerator :: FARSUM_TREECODE = 1
    enumerator :: FARSUM_DIRECT = 2
  end enum

  ! farsum_backend
  enum, bind(c)
    enumerator :: FARSUM_BACKEND_AUTO = 0
    enumerator :: FARSUM_BACKEND_CPU = 1
    enumerator :: FARSUM_BACKEND_CUDA = 2
  end enum

  ! farsum_type
  enum, bind(c)
    enumerator :: FARSUM_DOUBLE = 0
    enumerator :: FARSUM_FLOAT = 1
    enumerator :: FARSUM_INT64 = 2
    enumerator :: FARSUM_INT32 = 3
  end enum

  ! farsum_memory
  enum, bind(c)
    enumerator :: FARSUM_HOST = 0
    enumerator :: FARSUM_DEVICE = 1
  end enum

  ! farsum_softening
  enum, bind(c)
    enumerator :: FARSUM_SPLINE = 0
    enumerator :: FARSUM_PLUMMER = 1
    enumerator :: FARSUM_GAUSSIAN = 2
  end enum

  ! farsum_report_item
  enum, bind(c)
    enumerator :: FARSUM_REPORT_BACKEND = 0
    enumerator :: FARSUM_REPORT_METHOD = 1
    enumerator :: FARSUM_REPORT_ORDER = 2
    enumerator :: FARSUM_REPORT_PRECISION = 3
    enumerator :: FARSUM_REPORT_LEVELS = 4
    enumerator :: FARSUM_REPORT_LEAVES = 5
    enumerator :: FARSUM_REPORT_P2P_PAIRS = 6
    enumerator :: FARSUM_REPORT_M2L_PAIRS = 7
    enumerator :: FARSUM_REPORT_M2P_PAIRS = 8
    enumerator :: FARSUM_REPORT_P2L_PAIRS = 9
    enumerator :: FARSUM_REPORT_PASSES = 10
    enumerator :: FARSUM_REPORT_RECOMPUTED = 11
    enumerator :: FARSUM_REPORT_ESTIMATED_ERROR = 12
    enumerator :: FARSUM_REPORT_POTENTIAL_ERROR = 13
    enumerator :: FARSUM_REPORT_GRADIENT_ERROR = 14
    enumerator :: FARSUM_REPORT_HOST_BYTES = 15
    enumerator :: FARSUM_REPORT_DEVICE_BYTES = 16
    enumerator :: FARSUM_REPORT_ALLOCATIONS = 17
    enumerator :: FARSUM_REPORT_TREE_SECONDS = 18
    enumerator :: FARSUM_REPORT_LOAD_SECONDS = 19
    enumerator :: FARSUM_REPORT_OPERATOR_SECONDS = 20
    enumerator :: FARSUM_REPORT_P2P_SECONDS = 21
    enumerator :: FARSUM_REPORT_P2M_SECONDS = 22
    enumerator :: FARSUM_REPORT_M2M_SECONDS = 23
    enumerator :: FARSUM_REPORT_CONTROL_SECONDS = 24
    enumerator :: FARSUM_REPORT_M2L_SECONDS = 25
    enumerator :: FARSUM_REPORT_P2L_SECONDS = 26
    enumerator :: FARSUM_REPORT_L2L_SECONDS = 27
    enumerator :: FARSUM_REPORT_L2P_SECONDS = 28
    enumerator :: FARSUM_REPORT_M2P_SECONDS = 29
    enumerator :: FARSUM_REPORT_VERIFY_SECONDS = 30
    enumerator :: FARSUM_REPORT_STORE_SECONDS = 31
    enumerator :: FARSUM_REPORT_SOFTENING_SECONDS = 32
    enumerator :: FARSUM_REPORT_SOFTENING_PAIRS = 33
    enumerator :: FARSUM_REPORT_HESSIAN_ERROR = 34
    enumerator :: FARSUM_REPORT_IMAGES = 35
    enumerator :: FARSUM_REPORT_IMAGE_SECONDS = 36
    enumerator :: FARSUM_REPORT_EXCLUSION_SECONDS = 37
    enumerator :: FARSUM_REPORT_DEVICE = 38
    enumerator :: FARSUM_REPORT_OWNED_POINTS = 39
    enumerator :: FARSUM_REPORT_HALO_POINTS = 40
    enumerator :: FARSUM_REPORT_HALO_CELLS = 41
    enumerator :: FARSUM_REPORT_BYTES_RECEIVED = 42
    enumerator :: FARSUM_REPORT_HALO_BYTES = 43
    enumerator :: FARSUM_REPORT_EXCHANGE_SECONDS = 44
    enumerator :: FARSUM_REPORT_REFITS = 45
    enumerator :: FARSUM_REPORT_SERIAL_SYSTEMS = 46
    enumerator :: FARSUM_REPORT_SHORT_RANGE_ERROR = 47
    enumerator :: FARSUM_REPORT_ITERATIONS = 48
  end enum

  type, bind(c) :: farsum_input
    type(c_ptr) :: data = c_null_ptr
    integer(c_int) :: type = FARSUM_DOUBLE, memory = FARSUM_HOST
    integer(c_int64_t) :: stride = 0
    type(c_ptr) :: y = c_null_ptr, z = c_null_ptr
    integer(c_int64_t) :: component_stride = 0, vector_stride = 0, reserved(4) = 0
  end type

  type, bind(c) :: farsum_output
    type(c_ptr) :: data = c_null_ptr
    integer(c_int) :: type = FARSUM_DOUBLE, memory = FARSUM_HOST
    integer(c_int64_t) :: stride = 0
    type(c_ptr) :: y = c_null_ptr, z = c_null_ptr
    integer(c_int64_t) :: add = 0, component_stride = 0, vector_stride = 0, reserved(4) = 0
  end type

  type, bind(c) :: farsum_batch
    integer(c_int64_t) :: n_systems = 0, n_sources = 0
    type(c_ptr) :: sources = c_null_ptr, systems = c_null_ptr, source_lengths = c_null_ptr
    type(c_ptr) :: cells = c_null_ptr, periodic = c_null_ptr
    integer(c_int64_t) :: reserved(13) = 0
  end type

  type, bind(c) :: farsum_job
    type(c_ptr) :: charges = c_null_ptr, dipoles = c_null_ptr
    integer(c_int64_t) :: vectors = 0
    type(c_ptr) :: active = c_null_ptr
    integer(c_int64_t) :: n_active = 0
    type(c_ptr) :: potential = c_null_ptr, gradient = c_null_ptr
    type(c_ptr) :: hessian = c_null_ptr, hessian_matrix = c_null_ptr, energies = c_null_ptr, virials = c_null_ptr
    type(c_ptr) :: force = c_null_ptr, energy_terms = c_null_ptr
    integer(c_int64_t) :: part = 0
    type(c_ptr) :: quadrupoles = c_null_ptr, third = c_null_ptr, torque = c_null_ptr
    type(c_ptr) :: induced_guess = c_null_ptr, induced_dipoles = c_null_ptr, born_radii = c_null_ptr
    integer(c_int64_t) :: reserved(6) = 0
  end type

  interface
    integer(c_int) function farsum_device_count() bind(c)
      import
    end function

    integer(c_int) function farsum_sum(n, positions, charges, tolerance, potential, gradient) bind(c)
      import
      integer(c_int64_t), value :: n
      real(c_double), intent(in) :: positions(3, *), charges(*)
      real(c_double), value :: tolerance
      real(c_double), intent(inout), optional :: potential(*), gradient(3, *)
    end function

    subroutine farsum_plan_destroy(plan) bind(c)
      import
      type(c_ptr), value :: plan
    end subroutine

    integer(c_int) function farsum_plan_create(plan) bind(c)
      import
      type(c_ptr), intent(out) :: plan
    end function

    integer(c_int) function farsum_set_tolerance(plan, tolerance) bind(c)
      import
      type(c_ptr), value :: plan
      real(c_double), value :: tolerance
    end function

    integer(c_int) function farsum_set_order(plan, order, precision) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int), value :: order, precision
    end function

    integer(c_int) function farsum_set_prefactor(plan, prefactor) bind(c)
      import
      type(c_ptr), value :: plan
      real(c_double), value :: prefactor
    end function

    integer(c_int) function farsum_set_threads(plan, threads) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int), value :: threads
    end function

    integer(c_int) function farsum_set_stream(plan, stream) bind(c)
      import
      type(c_ptr), value :: plan, stream
    end function

    integer(c_int) function farsum_set_verify(plan, samples) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int64_t), value :: samples
    end function

    integer(c_int) function farsum_set_frozen(plan, frozen) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int), value :: frozen
    end function

    integer(c_int) function farsum_set_refit(plan, refit) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int), value :: refit
    end function

    integer(c_int) function farsum_set_l2_bound(plan, bounded) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int), value :: bounded
    end function

    integer(c_int) function farsum_set_progress(plan, callback, data) bind(c)
      import
      type(c_ptr), value :: plan
      type(c_funptr), value :: callback
      type(c_ptr), value :: data
    end function

    integer(c_int) function farsum_set_method(plan, method) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int), value :: method
    end function

    integer(c_int) function farsum_set_backend(plan, backend) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int), value :: backend
    end function

    integer(c_int) function farsum_set_device(plan, device) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int), value :: device
    end function

    integer(c_int) function farsum_set_leaf_size(plan, leaf_size) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int), value :: leaf_size
    end function

    integer(c_int) function farsum_set_tree_builder(plan, where) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int), value :: where
    end function

    integer(c_int) function farsum_set_softening(plan, kernel, length) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int), value :: kernel
      real(c_double), value :: length
    end function

    integer(c_int) function farsum_set_expected_vectors(plan, vectors) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int64_t), value :: vectors
    end function

    ! The lattice vectors are the columns: cell(:, 1) is the first.
    integer(c_int) function farsum_set_cell(plan, cell, periodic) bind(c)
      import
      type(c_ptr), value :: plan
      real(c_double), intent(in), optional :: cell(3, 3)
      integer(c_int), intent(in), optional :: periodic(3)
    end function

    integer(c_int) function farsum_set_exclusions(plan, count, first, second, scales) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int64_t), value :: count
      type(farsum_input), intent(in), optional :: first, second, scales
    end function

    integer(c_int) function farsum_set_points(plan, n_sources, sources, n_targets, targets) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int64_t), value :: n_sources, n_targets
      type(farsum_input), intent(in) :: sources
      type(farsum_input), intent(in), optional :: targets
    end function

    integer(c_int) function farsum_set_softened_points(plan, n_sources, sources, source_lengths, &
        n_targets, targets, target_lengths) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int64_t), value :: n_sources, n_targets
      type(farsum_input), intent(in) :: sources
      type(farsum_input), intent(in), optional :: source_lengths, targets, target_lengths
    end function

    integer(c_int) function farsum_evaluate(plan, charges, potential, gradient) bind(c)
      import
      type(c_ptr), value :: plan
      type(farsum_input), intent(in) :: charges
      type(farsum_output), intent(in), optional :: potential, gradient
    end function

    integer(c_int) function farsum_energy(plan, energy) bind(c)
      import
      type(c_ptr), value :: plan
      real(c_double), intent(out) :: energy
    end function

    integer(c_int) function farsum_report(plan, item, value) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int), value :: item
      real(c_double), intent(out) :: value
    end function
  end interface

  ! Takes a farsum_batch, or its fields as keywords. The lattice vectors are the columns of cells(:, :, system + 1).
  interface farsum_set_batch
    integer(c_int) function farsum_set_batch(plan, batch) bind(c)
      import
      type(c_ptr), value :: plan
      type(farsum_batch), intent(in) :: batch
    end function

    module procedure set_batch_fields
  end interface

  ! Takes a farsum_job, or its fields as keywords.
  interface farsum_run
    integer(c_int) function farsum_run(plan, job) bind(c)
      import
      type(c_ptr), value :: plan
      type(farsum_job), intent(in) :: job
    end function

    module procedure run_fields
  end interface

  ! Describe an array or a section where it lies. By rank it is (particles), (components, particles) or
  ! (components, particles, vectors), unless component_dim or vector_dim says otherwise. The array is taken as a
  ! pointer so that the compiler insists on a target, and makes no copy. Without bind(c), gfortran would pass
  ! the wrong address for a field such as particles%mass.
  interface farsum_in
    module procedure in_double_1, in_double_2, in_double_3, in_float_1, in_float_2, in_float_3
    module procedure in_int64_1, in_int32_1
  end interface

  interface farsum_out
    module procedure out_double_1, out_double_2, out_double_3, out_float_1, out_float_2, out_float_3
  end interface

  private :: set_batch_fields, run_fields, copy_string, first_two, locate, writable
  private :: in_double_1, in_double_2, in_double_3, in_float_1, in_float_2, in_float_3, in_int64_1, in_int32_1
  private :: out_double_1, out_double_2, out_double_3, out_float_1, out_float_2, out_float_3

contains

  function farsum_version() result(text)
    character(:), allocatable :: text
    interface
      type(c_ptr) function c_version() bind(c, name='farsum_version')
        import
      end function
    end interface
    call copy_string(c_version(), text)
  end function

  function farsum_status_text(status) result(text)
    integer(c_int), intent(in) :: status
    character(:), allocatable :: text
    interface
      type(c_ptr) function c_status_text(status) bind(c, name='farsum_status_text')
        import
        integer(c_int), value :: status
      end function
    end interface
    call copy_string(c_status_text(status), text)
  end function

  function farsum_message(plan) result(text)
    type(c_ptr), intent(in) :: plan
    character(:), allocatable :: text
    interface
      type(c_ptr) function c_message(plan) bind(c, name='farsum_message')
        import
        type(c_ptr), value :: plan
      end function
    end interface
    call copy_string(c_message(plan), text)
  end function

  ! Empty past the last item.
  function farsum_report_name(item) result(text)
    integer(c_int), intent(in) :: item
    character(:), allocatable :: text
    interface
      type(c_ptr) function c_report_name(item) bind(c, name='farsum_report_name')
        import
        integer(c_int), value :: item
      end function
    end interface
    call copy_string(c_report_name(item), text)
  end function

  subroutine copy_string(string, text)
    type(c_ptr), intent(in) :: string
    character(:), allocatable, intent(out) :: text
    character(kind=c_char), pointer :: letters(:)
    text = ''
    if (.not. c_associated(string)) return
    call c_f_pointer(string, letters, [huge(0_c_int)])
    do while (letters(len(text) + 1) /= c_null_char)
      text = text // letters(len(text) + 1)
    end do
  end subroutine

  integer(c_int) function set_batch_fields(plan, n_systems, n_sources, sources, systems, source_lengths, cells, &
      periodic) result(status)
    type(c_ptr), intent(in) :: plan
    integer(c_int64_t), intent(in) :: n_systems, n_sources
    type(farsum_input), intent(in), target :: sources, systems
    type(farsum_input), intent(in), optional, target :: source_lengths
    real(c_double), intent(in), optional, target :: cells(3, 3, *)
    integer(c_int), intent(in), optional, target :: periodic(3, *)
    type(farsum_batch) :: batch
    batch = farsum_batch(n_systems, n_sources, c_loc(sources), c_loc(systems))
    if (present(source_lengths)) batch%source_lengths = c_loc(source_lengths)
    if (present(cells)) batch%cells = c_loc(cells)
    if (present(periodic)) batch%periodic = c_loc(periodic)
    status = farsum_set_batch(plan, batch)
  end function

  integer(c_int) function run_fields(plan, charges, dipoles, vectors, active, n_active, potential, gradient, &
      hessian, hessian_matrix, energies, virials, force, energy_terms, part, quadrupoles, third, torque, &
      induced_guess, induced_dipoles, born_radii) result(status)
    type(c_ptr), intent(in) :: plan
    type(farsum_input), intent(in), optional, target :: charges, dipoles, active, quadrupoles, induced_guess
    integer(c_int64_t), intent(in), optional :: vectors, n_active
    type(farsum_output), intent(in), optional, target :: potential, gradient, hessian, hessian_matrix
    type(farsum_output), intent(in), optional, target :: force, third, torque, induced_dipoles, born_radii
    real(c_double), intent(inout), optional, target :: energies(*), virials(3, 3, *), energy_terms(*)
    integer(c_int), intent(in), optional :: part
    type(farsum_job) :: job
    if (present(charges)) job%charges = c_loc(charges)
    if (present(dipoles)) job%dipoles = c_loc(dipoles)
    if (present(vectors)) job%vectors = vectors
    if (present(active)) job%active = c_loc(active)
    if (present(active)) job%n_active = -1 ! refused, rather than a sum at no target
    if (present(n_active)) job%n_active = n_active
    if (present(potential)) job%potential = c_loc(potential)
    if (present(gradient)) job%gradient = c_loc(gradient)
    if (present(hessian)) job%hessian = c_loc(hessian)
    if (present(hessian_matrix)) job%hessian_matrix = c_loc(hessian_matrix)
    if (present(energies)) job%energies = c_loc(energies)
    if (present(virials)) job%virials = c_loc(virials)
    if (present(part)) job%part = part
    if (present(force)) job%force = c_loc(force)
    if (present(energy_terms)) job%energy_terms = c_loc(energy_terms)
    if (present(quadrupoles)) job%quadrupoles = c_loc(quadrupoles)
    if (present(third)) job%third = c_loc(third)
    if (present(torque)) job%torque = c_loc(torque)
    if (present(induced_guess)) job%induced_guess = c_loc(induced_guess)
    if (present(induced_dipoles)) job%induced_dipoles = c_loc(induced_dipoles)
    if (present(born_radii)) job%born_radii = c_loc(born_radii)
    status = farsum_run(plan, job)
  end function

  ! The first subscripts of each dimension, and the second where there is one. False for an empty array.
  logical function first_two(lower, extents, first, second)
    integer(c_int64_t), intent(in) :: lower(:), extents(:)
    integer(c_int64_t), intent(out) :: first(:), second(:)
    first = lower
    second = merge(lower + 1, lower, extents > 1)
    first_two = all(extents > 0)
  end function

  ! `next` holds the address of the first element's neighbour along each dimension.
  subroutine locate(input, component_dim, vector_dim, first, next)
    type(farsum_input), intent(inout) :: input
    integer(c_int), intent(in), optional :: component_dim, vector_dim
    type(c_ptr), intent(in) :: first, next(:)
    integer(c_int64_t) :: steps(size(next))
    logical, dimension(size(next)) :: components, vectors, particles
    integer :: dims(size(next)), k
    dims = [(k, k = 1, size(next))]
    components = dims == 1 .and. size(next) > merge(2, 1, present(vector_dim))
    vectors = dims == 3
    if (present(component_dim)) components = dims == component_dim
    if (present(vector_dim)) vectors = dims == vector_dim
    particles = .not. (components .or. vectors)
    do k = 1, size(next)
      steps(k) = transfer(next(k), 0_c_intptr_t) - transfer(first, 0_c_intptr_t)
    end do
    input%data = first
    input%stride = sum(steps, particles)
    input%component_stride = sum(steps, components)
    input%vector_stride = sum(steps, vectors)
    ! Unless each dimension has one role, the call that is given the array fails with FARSUM_ERROR_ARRAY.
    if (count(particles) /= 1 .or. any(components .and. vectors)) input%type = -1
    if (present(component_dim) .and. .not. any(components)) input%type = -1
    if (present(vector_dim) .and. .not. any(vectors)) input%type = -1
  end subroutine

  type(farsum_output) function writable(input, add) result(output)
    type(farsum_input), intent(in) :: input
    integer(c_int), intent(in), optional :: add
    output%data = input%data
    output%type = input%type
    output%stride = input%stride
    output%component_stride = input%component_stride
    output%vector_stride = input%vector_stride
    if (present(add)) output%add = add
  end function

  function in_double_1(array, component_dim, vector_dim) result(input) bind(c, name='')
    type(farsum_input) :: input
    real(c_double), pointer, intent(in) :: array(:)
    integer(c_int), intent(in), optional :: component_dim, vector_dim
    integer(c_int64_t) :: i(1), j(1)
    input%type = FARSUM_DOUBLE
    if (.not. associated(array)) return
    if (first_two(lbound(array, kind=c_int64_t), shape(array, c_int64_t), i, j)) &
      call locate(input, component_dim, vector_dim, c_loc(array(i(1))), [c_loc(array(j(1)))])
  end function

  function in_double_2(array, component_dim, vector_dim) result(input) bind(c, name='')
    type(farsum_input) :: input
    real(c_double), pointer, intent(in) :: array(:, :)
    integer(c_int), intent(in), optional :: component_dim, vector_dim
    integer(c_int64_t) :: i(2), j(2)
    input%type = FARSUM_DOUBLE
    if (.not. associated(array)) return
    if (first_two(lbound(array, kind=c_int64_t), shape(array, c_int64_t), i, j)) &
      call locate(input, component_dim, vector_dim, c_loc(array(i(1), i(2))), &
      [c_loc(array(j(1), i(2))), c_loc(array(i(1), j(2)))])
  end function

  function in_double_3(array, component_dim, vector_dim) result(input) bind(c, name='')
    type(farsum_input) :: input
    real(c_double), pointer, intent(in) :: array(:, :, :)
    integer(c_int), intent(in), optional :: component_dim, vector_dim
    integer(c_int64_t) :: i(3), j(3)
    input%type = FARSUM_DOUBLE
    if (.not. associated(array)) return
    if (first_two(lbound(array, kind=c_int64_t), shape(array, c_int64_t), i, j)) &
      call locate(input, component_dim, vector_dim, c_loc(array(i(1), i(2), i(3))), &
      [c_loc(array(j(1), i(2), i(3))), c_loc(array(i(1), j(2), i(3))), c_loc(array(i(1), i(2), j(3)))])
  end function

  function in_float_1(array, component_dim, vector_dim) result(input) bind(c, name='')
    type(farsum_input) :: input
    real(c_float), pointer, intent(in) :: array(:)
    integer(c_int), intent(in), optional :: component_dim, vector_dim
    integer(c_int64_t) :: i(1), j(1)
    input%type = FARSUM_FLOAT
    if (.not. associated(array)) return
    if (first_two(lbound(array, kind=c_int64_t), shape(array, c_int64_t), i, j)) &
      call locate(input, component_dim, vector_dim, c_loc(array(i(1))), [c_loc(array(j(1)))])
  end function

  function in_float_2(array, component_dim, vector_dim) result(input) bind(c, name='')
    type(farsum_input) :: input
    real(c_float), pointer, intent(in) :: array(:, :)
    integer(c_int), intent(in), optional :: component_dim, vector_dim
    integer(c_int64_t) :: i(2), j(2)
    input%type = FARSUM_FLOAT
    if (.not. associated(array)) return
    if (first_two(lbound(array, kind=c_int64_t), shape(array, c_int64_t), i, j)) &
      call locate(input, component_dim, vector_dim, c_loc(array(i(1), i(2))), &
      [c_loc(array(j(1), i(2))), c_loc(array(i(1), j(2)))])
  end function

  function in_float_3(array, component_dim, vector_dim) result(input) bind(c, name='')
    type(farsum_input) :: input
    real(c_float), pointer, intent(in) :: array(:, :, :)
    integer(c_int), intent(in), optional :: component_dim, vector_dim
    integer(c_int64_t) :: i(3), j(3)
    input%type = FARSUM_FLOAT
    if (.not. associated(array)) return
    if (first_two(lbound(array, kind=c_int64_t), shape(array, c_int64_t), i, j)) &
      call locate(input, component_dim, vector_dim, c_loc(array(i(1), i(2), i(3))), &
      [c_loc(array(j(1), i(2), i(3))), c_loc(array(i(1), j(2), i(3))), c_loc(array(i(1), i(2), j(3)))])
  end function

  function in_int64_1(array, component_dim, vector_dim) result(input) bind(c, name='')
    type(farsum_input) :: input
    integer(c_int64_t), pointer, intent(in) :: array(:)
    integer(c_int), intent(in), optional :: component_dim, vector_dim
    integer(c_int64_t) :: i(1), j(1)
    input%type = FARSUM_INT64
    if (.not. associated(array)) return
    if (first_two(lbound(array, kind=c_int64_t), shape(array, c_int64_t), i, j)) &
      call locate(input, component_dim, vector_dim, c_loc(array(i(1))), [c_loc(array(j(1)))])
  end function

  function in_int32_1(array, component_dim, vector_dim) result(input) bind(c, name='')
    type(farsum_input) :: input
    integer(c_int32_t), pointer, intent(in) :: array(:)
    integer(c_int), intent(in), optional :: component_dim, vector_dim
    integer(c_int64_t) :: i(1), j(1)
    input%type = FARSUM_INT32
    if (.not. associated(array)) return
    if (first_two(lbound(array, kind=c_int64_t), shape(array, c_int64_t), i, j)) &
      call locate(input, component_dim, vector_dim, c_loc(array(i(1))), [c_loc(array(j(1)))])
  end function

  function out_double_1(array, component_dim, vector_dim, add) result(output) bind(c, name='')
    type(farsum_output) :: output
    real(c_double), pointer, intent(in) :: array(:)
    integer(c_int), intent(in), optional :: component_dim, vector_dim, add
    output = writable(farsum_in(array, component_dim, vector_dim), add)
  end function

  function out_double_2(array, component_dim, vector_dim, add) result(output) bind(c, name='')
    type(farsum_output) :: output
    real(c_double), pointer, intent(in) :: array(:, :)
    integer(c_int), intent(in), optional :: component_dim, vector_dim, add
    output = writable(farsum_in(array, component_dim, vector_dim), add)
  end function

  function out_double_3(array, component_dim, vector_dim, add) result(output) bind(c, name='')
    type(farsum_output) :: output
    real(c_double), pointer, intent(in) :: array(:, :, :)
    integer(c_int), intent(in), optional :: component_dim, vector_dim, add
    output = writable(farsum_in(array, component_dim, vector_dim), add)
  end function

  function out_float_1(array, component_dim, vector_dim, add) result(output) bind(c, name='')
    type(farsum_output) :: output
    real(c_float), pointer, intent(in) :: array(:)
    integer(c_int), intent(in), optional :: component_dim, vector_dim, add
    output = writable(farsum_in(array, component_dim, vector_dim), add)
  end function

  function out_float_2(array, component_dim, vector_dim, add) result(output) bind(c, name='')
    type(farsum_output) :: output
    real(c_float), pointer, intent(in) :: array(:, :)
    integer(c_int), intent(in), optional :: component_dim, vector_dim, add
    output = writable(farsum_in(array, component_dim, vector_dim), add)
  end function

  function out_float_3(array, component_dim, vector_dim, add) result(output) bind(c, name='')
    type(farsum_output) :: output
    real(c_float), pointer, intent(in) :: array(:, :, :)
    integer(c_int), intent(in), optional :: component_dim, vector_dim, add
    output = writable(farsum_in(array, component_dim, vector_dim), add)
  end function
end module
