/* Stands in for the system's resolver, so that tests of name lookup send no packet. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints, struct addrinfo **found) {
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    while (strcmp(name, "hangs.test") == 0)
        pause();
    return access("resolves", F_OK) == 0 ? real("127.0.0.1", service, hints, found) : EAI_NONAME;
}
