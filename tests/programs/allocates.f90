! One array is lost, one stays reachable and one is freed.
program allocates
    implicit none
    real(8), allocatable, save :: kept(:), freed(:)
    real(8), pointer, save :: lost(:)
    allocate (kept(1000))
    allocate (freed(2000))
    allocate (lost(3000))
    kept = 1
    freed = 2
    lost = 3
    deallocate (freed)
    nullify (lost)
end program
