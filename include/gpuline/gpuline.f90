! Annotations for gpuline, as in gpuline.h. Compile this file with the program, since a module is particular to its
! compiler, and link with -lgpuline. Trailing blanks of names are dropped.
module gpuline
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_int64_t, c_null_char
  implicit none
  private
  public :: gpuline_begin, gpuline_end, gpuline_begin_iteration, gpuline_set, gpuline_mark, gpuline_counter
  public :: gpuline_frame, gpuline_name_thread, gpuline_metadata, gpuline_snapshot

  interface gpuline_set
    module procedure set_integer, set_long_integer, set_real, set_double, set_string
  end interface

  interface gpuline_begin_iteration
    module procedure begin_iteration, begin_long_iteration
  end interface

  interface
    subroutine gpuline_end() bind(c, name="gpuline_end")
    end subroutine
    subroutine gpuline_frame() bind(c, name="gpuline_frame")
    end subroutine
    subroutine gpuline_snapshot() bind(c, name="gpuline_snapshot")
    end subroutine
    subroutine c_begin(name) bind(c, name="gpuline_begin")
      import
      character(kind=c_char), intent(in) :: name(*)
    end subroutine
    subroutine c_mark(name) bind(c, name="gpuline_mark")
      import
      character(kind=c_char), intent(in) :: name(*)
    end subroutine
    subroutine c_name_thread(name) bind(c, name="gpuline_name_thread")
      import
      character(kind=c_char), intent(in) :: name(*)
    end subroutine
    subroutine c_begin_iteration(name, value) bind(c, name="gpuline_begin_iteration")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int64_t), value :: value
    end subroutine
    subroutine c_set_int(name, value) bind(c, name="gpuline_set_int")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int64_t), value :: value
    end subroutine
    subroutine c_set_double(name, value) bind(c, name="gpuline_set_double")
      import
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), value :: value
    end subroutine
    subroutine c_counter(name, value) bind(c, name="gpuline_counter")
      import
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), value :: value
    end subroutine
    subroutine c_set_string(name, value) bind(c, name="gpuline_set_string")
      import
      character(kind=c_char), intent(in) :: name(*), value(*)
    end subroutine
    subroutine c_metadata(name, value) bind(c, name="gpuline_metadata")
      import
      character(kind=c_char), intent(in) :: name(*), value(*)
    end subroutine
  end interface

contains

  pure function terminated(text)
    character(*), intent(in) :: text
    character(len_trim(text) + 1, kind=c_char) :: terminated
    terminated = trim(text)//c_null_char
  end function

  subroutine gpuline_begin(name)
    character(*), intent(in) :: name
    call c_begin(terminated(name))
  end subroutine

  subroutine gpuline_mark(name)
    character(*), intent(in) :: name
    call c_mark(terminated(name))
  end subroutine

  subroutine gpuline_name_thread(name)
    character(*), intent(in) :: name
    call c_name_thread(terminated(name))
  end subroutine

  subroutine begin_iteration(name, value)
    character(*), intent(in) :: name
    integer(selected_int_kind(9)), intent(in) :: value
    call c_begin_iteration(terminated(name), int(value, c_int64_t))
  end subroutine

  subroutine begin_long_iteration(name, value)
    character(*), intent(in) :: name
    integer(c_int64_t), intent(in) :: value
    call c_begin_iteration(terminated(name), value)
  end subroutine

  subroutine set_integer(name, value)
    character(*), intent(in) :: name
    integer(selected_int_kind(9)), intent(in) :: value
    call c_set_int(terminated(name), int(value, c_int64_t))
  end subroutine

  subroutine set_long_integer(name, value)
    character(*), intent(in) :: name
    integer(c_int64_t), intent(in) :: value
    call c_set_int(terminated(name), value)
  end subroutine

  subroutine set_real(name, value)
    character(*), intent(in) :: name
    real(selected_real_kind(6)), intent(in) :: value
    call c_set_double(terminated(name), real(value, c_double))
  end subroutine

  subroutine set_double(name, value)
    character(*), intent(in) :: name
    real(c_double), intent(in) :: value
    call c_set_double(terminated(name), value)
  end subroutine

  subroutine set_string(name, value)
    character(*), intent(in) :: name
    character(*), intent(in) :: value
    call c_set_string(terminated(name), terminated(value))
  end subroutine

  subroutine gpuline_counter(name, value)
    character(*), intent(in) :: name
    real(c_double), intent(in) :: value
    call c_counter(terminated(name), value)
  end subroutine

  subroutine gpuline_metadata(name, value)
    character(*), intent(in) :: name
    character(*), intent(in) :: value
    call c_metadata(terminated(name), terminated(value))
  end subroutine
end module
