/* Calls two imports. It needs no C library. */
int first(int), second(int);

int both(int x)
{
    return first(x) + second(x) + 1;
}
