/* Linked into LTTng's examples that sleep after each of 100,000 events. */
int usleep(unsigned microseconds)
{
    (void)microseconds;
    return 0;
}
