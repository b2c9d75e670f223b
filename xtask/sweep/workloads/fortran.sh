# shellcheck shell=sh
# Packages: gfortran
# OpenMP's threads, and the compiler that builds them.

run() {
    gate
    gfortran -O2 -Wall -Werror -fopenmp "$PROGRAMS/primes.f90" -o primes
    OMP_NUM_THREADS=3 ./primes
}
