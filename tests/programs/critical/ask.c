// `ask PORT TEXT...` sends each text to a server on loopback, in a call of `ask`, and reads the answer's start.
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((noinline)) int ask(int server, const char *text) {
    char answer[4096];
    return write(server, text, strlen(text)) > 0 && read(server, answer, sizeof answer) > 0;
}

int main(int count, char **arguments) {
    struct sockaddr_in address = {AF_INET, htons(atoi(arguments[1])), {htonl(INADDR_LOOPBACK)}, {0}};
    int server = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(server, (struct sockaddr *)&address, sizeof address)) {
        return 1;
    }
    for (int index = 2; index < count; index++) {
        if (!ask(server, arguments[index])) {
            return 1;
        }
    }
}
