/* The slow program of tutorial.md. Four threads serve 50 orders each, and each has its own shelf. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { SHELVES = 4, ORDERS_PER_SHELF = 50, ITEMS_PER_DELIVERY = 10 };

static pthread_mutex_t stock_lock = PTHREAD_MUTEX_INITIALIZER;
static int stock[SHELVES];
static long revenue;

/* Stands for a request over the network. It returns the number of items delivered. */
int ask_supplier(void)
{
    usleep(40000);
    return ITEMS_PER_DELIVERY;
}

void restock(int shelf)
{
#ifdef FIXED
    int delivered = ask_supplier();
    pthread_mutex_lock(&stock_lock);
    stock[shelf] += delivered;
    pthread_mutex_unlock(&stock_lock);
#else
    pthread_mutex_lock(&stock_lock);
    stock[shelf] += ask_supplier();
    pthread_mutex_unlock(&stock_lock);
#endif
}

/* Sells one item, and returns 0 if the shelf is empty. */
int take_item(int shelf, long price)
{
    pthread_mutex_lock(&stock_lock);
    int is_in_stock = stock[shelf] > 0;
    if (is_in_stock) {
        stock[shelf]--;
        revenue += price;
    }
    pthread_mutex_unlock(&stock_lock);
    return is_in_stock;
}

long compute_price(int order)
{
    unsigned long hash = order;
    for (int round = 0; round < 300000; round++)
        hash = hash * 31 + (hash >> 7) + round;
    return 100 + hash % 900;
}

void serve_order(int shelf, int order)
{
    long price = compute_price(order);
    while (!take_item(shelf, price))
        restock(shelf);
}

void *worker(void *argument)
{
    int shelf = (long)argument;
    for (int order = 0; order < ORDERS_PER_SHELF; order++)
        serve_order(shelf, order);
    return NULL;
}

int main(void)
{
    pthread_t threads[SHELVES];
    for (long shelf = 0; shelf < SHELVES; shelf++)
        pthread_create(&threads[shelf], NULL, worker, (void *)shelf);
    for (int shelf = 0; shelf < SHELVES; shelf++)
        pthread_join(threads[shelf], NULL);
    printf("served %d orders for %ld cents\n", SHELVES * ORDERS_PER_SHELF, revenue);
    return 0;
}
