/* Linked to other.c as a library, so that `shared` is copied into the program. */
extern int shared;
int other(void);

int main(void) {
  shared = 500;
  return !other();
}
