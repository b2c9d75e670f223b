/* A preloaded library that moves the program's code to anonymous memory, as is done for huge pages. */
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

__attribute__((constructor)) static void move_code(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char *entry = (char *)getauxval(AT_ENTRY), *start, *end;
    while (fscanf(maps, "%p-%p%*[^\n]", &start, &end) == 2 && end <= entry)
        ;
    fclose(maps);
    const size_t size = end - start;
    void *copy = mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, start, size);
    mprotect(copy, size, PROT_READ | PROT_EXEC);
    mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start);
}
