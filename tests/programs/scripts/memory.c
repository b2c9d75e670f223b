/* Memory that changes as soon as a probe lets the thread go on. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

struct node { int value; struct node *next; };
struct pair { short left; double ratio; const char *name; struct node first; };

long counter = 41;
static int table[4] = {10, 20, 30, 40};

#define APART __attribute__((noinline, weak))

APART void sum(struct node *list) { __asm__ volatile("" : : "r"(list) : "memory"); }

APART int pick(const int *values, int index) { return values[index]; }

APART void show(struct pair *pair, void *opaque) { __asm__ volatile("" : : "r"(pair), "r"(opaque) : "memory"); }

APART struct node *find(struct node *list) { return list->next; }

APART char *fill(char *buffer, int round)
{
    sprintf(buffer, "round %d", round);
    counter++;
    return buffer;
}

static void *churn(void *unused)
{
    for (int round = 0; round < 500; round++) {
        struct node third = {round, NULL}, second = {2, &third}, first = {1, &second};
        sum(&first);
        memset(&third, 0xff, sizeof third);
        __asm__ volatile("" : : "r"(&third) : "memory");
    }
    return unused;
}

int main(void)
{
    struct node last = {9, NULL};
    struct pair pair = {-3, 0.5, "tea", {8, &last}};
    char buffer[16] = "empty";
    pthread_t other;
    pthread_create(&other, NULL, churn, NULL);
    churn(NULL);
    pthread_join(other, NULL);
    pick(table, 2);
    show(&pair, &pair);
    find(&pair.first);
    for (int round = 0; round < 2; round++)
        fill(buffer, round);
    memset(buffer, 0, sizeof buffer);
}
