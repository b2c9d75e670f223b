/* Usage: market [ORDERS [ROUNDS]]. Three workers each serve ORDERS orders, and a fourth thread
 * restocks under the lock that they need. ROUNDS is how hard pricing works, which is 2 by default. */
#define _GNU_SOURCE
#include <math.h>
#include <pthread.h>
#include <regex.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tracewright.h>
#include <unistd.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#define ITEMS 40000

static pthread_mutex_t inventory = PTHREAD_MUTEX_INITIALIZER;
static int stock[ITEMS], orders = 20, rounds = 2;
static atomic_int serving = 3;

FRAME static int match_route(const char *line)
{
    regex_t route;
    regcomp(&route, "^(GET|POST) /(cart|order)/[0-9]+\\?item=[a-z]+$", REG_EXTENDED);
    int found = !regexec(&route, line, 0, 0, 0);
    regfree(&route);
    return found;
}

FRAME static void parse_request(int id)
{
    TW_SPAN(market, parse);
    char line[64];
    snprintf(line, sizeof line, "POST /order/%d?item=tea", id);
    for (int header = 0; header < 60; header++)
        match_route(line);
}

FRAME static double apply_discounts(double price)
{
    for (int rule = 1; rule < 60000; rule++)
        price += log(rule) / pow(rule, 1.9);
    return price;
}

FRAME static double price_order(int id)
{
    TW_SPAN(market, price);
    double price = id;
    for (int round = 0; round < rounds; round++)
        price = apply_discounts(price);
    return price;
}

FRAME static void reserve_stock(int id)
{
    pthread_mutex_lock(&inventory);
    stock[id % ITEMS]--;
    pthread_mutex_unlock(&inventory);
}

FRAME static void render_receipt(double price)
{
    TW_SPAN(market, render);
    char line[64];
    for (int item = 0; item < 6000; item++)
        snprintf(line, sizeof line, "%5d %12.4f", item, price * item);
}

FRAME int serve_order(int id)
{
    TW_SPAN(market, serve, TW_I32(id, id));
    parse_request(id);
    double price = price_order(id);
    reserve_stock(id);
    TW_EVENT(market, sold, TW_I32(id, id), TW_STR(item, id % 5 ? "tea" : "teapot"), TW_F64(price, round(price)));
    render_receipt(price);
    return id;
}

FRAME static void *worker(void *number)
{
    char name[] = {'w', 'o', 'r', 'k', 'e', 'r', '-', '1' + (char)(long)number, 0};
    pthread_setname_np(pthread_self(), name);
    for (int order = 0; order < orders; order++) {
        serve_order(order * 3 + (int)(long)number);
        usleep(14000 + 3000 * ((order + (long)number) % 4));
    }
    serving--;
    return 0;
}

FRAME static int by_quantity(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

FRAME static void rebuild_index(void)
{
    TW_SPAN(market, restock);
    pthread_mutex_lock(&inventory);
    for (int item = 0; item < ITEMS; item++)
        stock[item] = rand() % 100000;
    qsort(stock, ITEMS, sizeof *stock, by_quantity);
    usleep(40000);
    pthread_mutex_unlock(&inventory);
}

int main(int count, char **words)
{
    pthread_t workers[3];
    orders = count > 1 ? atoi(words[1]) : orders;
    rounds = count > 2 ? atoi(words[2]) : rounds;
    for (long number = 0; number < 3; number++)
        pthread_create(&workers[number], 0, worker, (void *)number);
    while (usleep(130000), serving > 0)
        rebuild_index();
    for (int number = 0; number < 3; number++)
        pthread_join(workers[number], 0);
    return 0;
}
