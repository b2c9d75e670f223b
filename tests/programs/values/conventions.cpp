// Parameters whose places do not follow from their positions alone.
struct Order {
    long id;
    int quantity;
};
enum Size { SMALL, LARGE };
struct Owner {
    ~Owner() {}
    int *held;
};
static volatile long sink;

template <class... Counts> __attribute__((noinline)) void take_pack(Counts... counts) { sink = (counts + ...); }

__attribute__((noinline)) Owner take_after_owner(Owner owner, int count)
{
    sink = count + !owner.held;
    return Owner{};
}

__attribute__((noinline)) Owner skip_nameless(Owner, int count)
{
    sink = count;
    return Owner{};
}

__attribute__((noinline)) void take_order(Order order, Size size, long last) { sink = order.id + size + last; }

__attribute__((noinline, ms_abi)) void take_microsoft(int first, double second, int third)
{
    sink = first + second + third;
}

int main(int argc, char **)
{
    take_pack(argc, argc + 1L, argc + 2);
    take_after_owner(Owner{}, argc + 3);
    skip_nameless(Owner{}, argc + 8);
    take_order(Order{argc, argc}, Size(argc), argc + 4);
    take_microsoft(argc + 5, argc + 0.5, argc + 6);
}
