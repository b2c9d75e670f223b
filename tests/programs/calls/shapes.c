/* Calls each function of shapes.S 100 times, and round_trip 100,000 times, and checks the results. */
#include <assert.h>
#include <stdio.h>
#include <string.h>

typedef int shape(int n, int zero, int (*add_one)(int));
shape bare_return, crowded, short_before_padding, short_near_padding, marked, loop_to_start,
    loop_into_start, counted_loop, branches_first, reads_data_first, calls_first, calls_pointer_first,
    shares_its_rest, borrows_a_rest, returns_into_start;

struct state {
    unsigned long registers[9], flags;
    double x87;
    unsigned long unused[2], red_zone[15], more_unused[4];
    unsigned char vectors[16][32];
};
void round_trip(const struct state *in, struct state *out);

static int add_one(int n) { return n + 1; }

int main(void)
{
    shape *const shapes[] = {short_before_padding, short_near_padding, marked, loop_to_start,
                             loop_into_start, counted_loop, branches_first, reads_data_first, calls_first,
                             calls_pointer_first, shares_its_rest, borrows_a_rest, returns_into_start};
    for (int n = 0; n < 100; n++) {
        bare_return(n, 0, add_one);
        crowded(n, 0, add_one);
        for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
            assert(shapes[i](n, 0, add_one) == n + 1);
    }
    assert(memcmp((void *)marked, "\xf3\x0f\x1e\xfa", 4) == 0);

    const unsigned long arithmetic_flags = 0x8d5;
    for (unsigned long n = 0; n < 100000; n++) {
        struct state in, out;
        for (size_t i = 0; i < sizeof in; i++)
            ((unsigned char *)&in)[i] = n + 7 * i;
        in.flags = n & arithmetic_flags;
        in.x87 = n;
        round_trip(&in, &out);
        assert((out.flags & arithmetic_flags) == in.flags && out.x87 == in.x87);
        assert(memcmp(in.registers, out.registers, sizeof in.registers) == 0);
        assert(memcmp(in.red_zone, out.red_zone, sizeof in.red_zone) == 0);
        assert(memcmp(in.vectors, out.vectors, sizeof in.vectors) == 0);
    }
    puts("done");
}
