/* A library for paths.c. Builds with another ROOM have the same addresses, and other frames. */
void call_back(void (*function)(void)) {
    volatile char room[ROOM];
    room[0] = 0;
    function();
    room[1] = room[0];
}
