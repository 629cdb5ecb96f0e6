! OpenMP threads count in neighbouring columns of a module's array.
module statistics
  integer, volatile :: counts(2, 0:3) = 0
end module

program count_events
  use omp_lib
  use statistics
  real :: used
  integer :: i, me
  !$omp parallel num_threads(4) private(used, i, me)
  me = omp_get_thread_num()
  used = 0
  do while (used < 0.8)
    do i = 1, 20000
      !$omp atomic
      counts(2, me) = counts(2, me) + 1
    end do
    call cpu_time(used)
  end do
  !$omp end parallel
end program
