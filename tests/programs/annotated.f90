program annotated
  use gpuline
  implicit none
  character(20) :: name = "padded"
  integer :: i
  call gpuline_metadata("language", "Fortran")
  call gpuline_begin(name)
  do i = 1, 2
    call gpuline_begin_iteration("step", i)
    call gpuline_set("dt", 0.25d0)
    call gpuline_set("scheme", "euler")
    call gpuline_counter("energy", 1.5d0)
    call gpuline_end()
  end do
  call gpuline_end()
end program
