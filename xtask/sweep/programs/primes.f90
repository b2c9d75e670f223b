! Counts primes on several threads.
program primes
  implicit none
  integer :: n, divisor, found
  found = 0
  !$omp parallel do private(divisor) reduction(+:found) schedule(dynamic, 1000)
  candidates: do n = 2, 500000
    do divisor = 2, int(sqrt(real(n)))
      if (mod(n, divisor) == 0) cycle candidates
    end do
    found = found + 1
  end do candidates
  print *, found
end program primes
