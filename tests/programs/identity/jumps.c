/* `end` is reached by tail calls, of which only one can be told from the code. */
static volatile int sink;

__attribute__((noipa)) void end(void) { sink = 1; }

__attribute__((noipa)) void plain(void)
{
    sink = 2;
    end();
}

__attribute__((noipa)) void hidden(void)
{
    sink = 3;
    end();
}

void (*volatile pointer)(void) = hidden;

int main(void)
{
    plain();
    pointer();
    pointer();
    return 0;
}
