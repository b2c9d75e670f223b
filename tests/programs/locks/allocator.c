/* An allocator that takes a lock, and is in use before any constructor. */
#include <pthread.h>
#include <string.h>

pthread_mutex_t heap_lock = PTHREAD_MUTEX_INITIALIZER;
static _Alignas(16) char heap[64 << 20];
static size_t used;

void *malloc(size_t size)
{
    pthread_mutex_lock(&heap_lock);
    char *block = heap + used;
    used += (size + 31) & -16;
    pthread_mutex_unlock(&heap_lock);
    return block;
}

void *calloc(size_t count, size_t size) { return malloc(count * size); }
void *realloc(void *old, size_t size) { return old ? memmove(malloc(size), old, size) : malloc(size); }
void free(void *block) { (void)block; }
