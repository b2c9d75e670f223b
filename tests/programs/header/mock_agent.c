/* Stands in for the agent: finds the program's sites by their notes, and prints what they emit. */
#define _GNU_SOURCE
#include "mock_agent.h"
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <tracewright.h>

static uint16_t the_switch;
static uint64_t last_token;

static void print_value(const char *type, struct tw_value value) {
    const unsigned char *bytes = (const unsigned char *)(uintptr_t)value.bits;
    int width = 0;
    if (!strcmp(type, "bytes") || !strcmp(type, "bools")) width = 8;
    else if (type[strlen(type) - 1] == 's') sscanf(type + 1, "%d", &width);
    int is_text = !strcmp(type, "text"), is_str = !strcmp(type, "str");
    if (!width && !is_text && !is_str) printf("%" PRIx64, value.bits);
    else if (!bytes) printf("null");
    else if (!width) printf("%.*s", is_str ? -1 : (int)value.length, bytes);
    else for (size_t at = 0; at < value.length * width / 8; at++) printf("%02x", bytes[at]);
}

static uint64_t emit(struct tw_site *site, const struct tw_value *values) {
    char signature[1024], *rest = signature;
    strcpy(signature, (const char *)(uintptr_t)site->agent[0]);
    for (int part = 0; part < 4; part++) printf(part ? " %s" : "%s", strsep(&rest, "."));
    while (rest) {
        const char *type = strsep(&rest, ".");
        printf(" %s=", strsep(&rest, "."));
        print_value(type, *values++);
    }
    puts("");
    return signature[0] == 's' ? ++last_token : 0;
}

static void leave(struct tw_site *site, uint64_t token, int unwound) {
    (void)site;
    printf("leave %" PRIu64 " unwound=%d\n", token, unwound);
}

static void adopt(struct tw_site *site, const char *signature);

static uint64_t define(struct tw_site *site, const struct tw_value *values) {
    (void)site;
    char *signature = strndup((char *)(uintptr_t)values[1].bits, values[1].length);
    adopt((struct tw_site *)(uintptr_t)values[0].bits, signature);
    return 0;
}

static void adopt(struct tw_site *site, const char *signature) {
    site->agent[0] = (uintptr_t)signature;
    site->emit = strcmp(signature, "define") ? emit : define;
    site->leave = leave;
    site->shift = (intptr_t)&the_switch - (intptr_t)&site->semaphore;
}

static int adopt_module(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)size, (void)unused;
    for (int index = 0; index < module->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[index];
        if (segment->p_type != PT_NOTE) continue;
        char *at = (char *)module->dlpi_addr + segment->p_vaddr, *end = at + segment->p_memsz;
        for (; at + 28 < end; at += 4) {
            if (memcmp(at + 8, "\1\0\0\0tracewright", 16)) continue;
            adopt((struct tw_site *)(at + 24 + *(int32_t *)(at + 24)), at + 28);
        }
    }
    return 0;
}

void mock_switch(int is_on) {
    dl_iterate_phdr(adopt_module, NULL);
    the_switch = (uint16_t)is_on;
}

#ifdef PRELOADED
__attribute__((constructor)) static void start(void) { mock_switch(1); }
#endif
