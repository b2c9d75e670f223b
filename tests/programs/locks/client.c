/* A bounded load for memcached on loopback: CONNECTIONS threads that each set and get ROUNDS keys.
 * It checks every answer, and prints the requests a second. Usage: client PORT CONNECTIONS ROUNDS */
#include "clock.h"
#include <arpa/inet.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int port, rounds;

static void ask(int server, const char *request, const char *expected)
{
    char answer[128];
    ssize_t length = strlen(request), got = 0, more = write(server, request, length);
    for (length = strlen(expected); more > 0 && got < length; got += more)
        more = read(server, answer + got, length - got);
    if (got != length || memcmp(answer, expected, length)) {
        fprintf(stderr, "wrong answer to %s", request);
        exit(1);
    }
}

static void *talk(void *number)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    int server = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(server, (void *)&address, sizeof address))
        exit(2);
    for (int i = 0; i < rounds; i++) {
        char key[32], request[128], answer[128];
        sprintf(key, "k%ld-%d", (long)number, i % 1000);
        sprintf(request, "set %s 0 0 8\r\n%08d\r\n", key, i);
        ask(server, request, "STORED\r\n");
        sprintf(request, "get %s\r\n", key);
        sprintf(answer, "VALUE %s 0 8\r\n%08d\r\nEND\r\n", key, i);
        ask(server, request, answer);
    }
    return 0;
}

int main(int argc, char **argv)
{
    pthread_t threads[64];
    long connections = argc == 4 ? atoi(argv[2]) % 64 : 0;
    if (!connections)
        return 2;
    port = atoi(argv[1]);
    rounds = atoi(argv[3]);
    long long start = now();
    for (long i = 0; i < connections; i++)
        pthread_create(&threads[i], 0, talk, (void *)i);
    for (long i = 0; i < connections; i++)
        pthread_join(threads[i], 0);
    printf("%.0f\n", 2e9 * connections * rounds / (now() - start));
    return 0;
}
