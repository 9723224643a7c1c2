! farsum_molecules.h for Fortran, with all of the module farsum; doc/force_fields.md is the manual.
! SPDX-License-Identifier: BSD-3-Clause
module farsum_molecules
  use, intrinsic :: iso_c_binding, only: c_double, c_int, c_int64_t, c_ptr
  use farsum
  implicit none
  private :: c_double, c_int, c_int64_t, c_ptr

  integer(c_int), parameter :: FARSUM_MAX_TYPES = 4096

  ! farsum_combination
  enum, bind(c)
    enumerator :: FARSUM_LORENTZ_BERTHELOT = 0
    enumerator :: FARSUM_GEOMETRIC = 1
  end enum

  ! farsum_modifier
  enum, bind(c)
    enumerator :: FARSUM_MODIFIER_NONE = 0
    enumerator :: FARSUM_MODIFIER_SHIFT = 1
    enumerator :: FARSUM_MODIFIER_SWITCH = 2
    enumerator :: FARSUM_MODIFIER_CHARMM_SWITCH = 3
    enumerator :: FARSUM_MODIFIER_CHARMM_FORCE_SWITCH = 4
    enumerator :: FARSUM_MODIFIER_FORCE_SWITCH = 5
  end enum

  ! farsum_split
  enum, bind(c)
    enumerator :: FARSUM_SPLIT_NONE = 0
    enumerator :: FARSUM_SPLIT_C1 = 1
    enumerator :: FARSUM_SPLIT_C2 = 2
  end enum

  ! farsum_part
  enum, bind(c)
    enumerator :: FARSUM_PART_ALL = 0
    enumerator :: FARSUM_PART_FAST = 1
    enumerator :: FARSUM_PART_SLOW = 2
  end enum

  ! farsum_frame
  enum, bind(c)
    enumerator :: FARSUM_FRAME_NONE = 0
    enumerator :: FARSUM_FRAME_Z_THEN_X = 1
    enumerator :: FARSUM_FRAME_BISECTOR = 2
    enumerator :: FARSUM_FRAME_Z_BISECTOR = 3
    enumerator :: FARSUM_FRAME_THREE_FOLD = 4
    enumerator :: FARSUM_FRAME_Z_ONLY = 5
  end enum

  ! farsum_polarization
  enum, bind(c)
    enumerator :: FARSUM_POLARIZATION_MUTUAL = 0
    enumerator :: FARSUM_POLARIZATION_DIRECT = 1
  end enum

  ! farsum_term; these count from 0
  enum, bind(c)
    enumerator :: FARSUM_TERM_ELECTROSTATIC = 0
    enumerator :: FARSUM_TERM_POLARIZATION = 1
    enumerator :: FARSUM_TERM_LENNARD_JONES = 2
    enumerator :: FARSUM_TERM_CAVITY = 3
    enumerator :: FARSUM_TERMS = 4
  end enum

  interface
    integer(c_int) function farsum_set_lennard_jones(plan, count, sigmas, epsilons, rule) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int64_t), value :: count
      type(farsum_input), intent(in), optional :: sigmas, epsilons
      integer(c_int), value :: rule
    end function

    integer(c_int) function farsum_set_lennard_jones_table(plan, count, types, n_types, a, b) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int64_t), value :: count, n_types
      type(farsum_input), intent(in), optional :: types
      real(c_double), intent(in), optional :: a(n_types, *), b(n_types, *)
    end function

    integer(c_int) function farsum_set_lennard_jones_pairs(plan, count, first, second, sigmas, epsilons) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int64_t), value :: count
      type(farsum_input), intent(in), optional :: first, second, sigmas, epsilons
    end function

    integer(c_int) function farsum_set_cutoff(plan, modifier, start, cutoff) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int), value :: modifier
      real(c_double), value :: start, cutoff
    end function

    integer(c_int) function farsum_set_dispersion_correction(plan, on) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int), value :: on
    end function

    integer(c_int) function farsum_set_split(plan, kind, distance) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int), value :: kind
      real(c_double), value :: distance
    end function

    integer(c_int) function farsum_set_frames(plan, count, kinds, z_atoms, x_atoms, y_atoms) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int64_t), value :: count
      type(farsum_input), intent(in), optional :: kinds, z_atoms, x_atoms, y_atoms
    end function

    integer(c_int) function farsum_set_pair_scales(plan, count, first, second, m, p, d) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int64_t), value :: count
      type(farsum_input), intent(in), optional :: first, second, m, p, d
    end function

    integer(c_int) function farsum_set_polarization(plan, count, kind, polarizabilities, tholes, dampings) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int64_t), value :: count
      integer(c_int), value :: kind
      type(farsum_input), intent(in), optional :: polarizabilities, tholes, dampings
    end function

    integer(c_int) function farsum_set_kirkwood(plan, count, dielectric, radii, descreening_radii, scales, &
        offset) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int64_t), value :: count
      real(c_double), value :: dielectric, offset
      type(farsum_input), intent(in), optional :: radii, descreening_radii, scales
    end function

    integer(c_int) function farsum_set_cavity(plan, tension, probe, offset) bind(c)
      import
      type(c_ptr), value :: plan
      real(c_double), value :: tension, probe, offset
    end function
  end interface
end module
