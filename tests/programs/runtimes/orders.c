/* The C that orders.go calls. */
void fromC(void);

void spin_in_c(void)
{
    for (volatile int i = 0; i < 200000; i++) {
    }
}

void call_go(void)
{
    fromC();
    /* That was no tail call. */
    __asm__ volatile("");
}
