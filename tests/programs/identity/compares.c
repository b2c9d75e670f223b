/* Calls an IFUNC of libc's through the PLT, and through a pointer. */
#include <string.h>

int (*volatile compare)(const char *, const char *) = strcmp;

int main(int argc, char **argv) { return !strcmp(argv[0], "") + !compare(argv[0], ""); }
