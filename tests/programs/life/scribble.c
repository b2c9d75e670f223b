/* scribble (ones | zeros | noise | small | sparse) SEED
 * Overwrites the memory that it shares with the recorder, again and again, between events. */
#include "life.h"

int main(int argc, char **argv)
{
    char line[512];
    uint32_t *start = NULL, *end = NULL;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (strstr(line, " rw-s "))
            sscanf(line, "%p-%p", (void **)&start, (void **)&end);
    CHECK(start);
    uint64_t state = atoi(argv[argc - 1]);
    uint32_t keep = MODE("zeros") || MODE("ones") ? 0 : MODE("small") ? 7 : ~0u;
    uint32_t set = MODE("ones") ? ~0u : 0, longest_step = MODE("sparse") ? 200 : 1;
    for (int pass = 0; pass < 5; pass++) {
        EMIT(scribble, 3000);
        for (uint32_t *word = start; word < end; word += 1 + (state >> 40) % longest_step) {
            state = state * 6364136223846793005u + 1442695040888963407u;
            *word = (state >> 32 & keep) | set;
        }
        usleep(20000);
    }
    puts("done");
    return 0;
}
