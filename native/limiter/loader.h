/* What the dynamic loader knows, read from its own tables.
 *
 * The limiter is loaded into every program of a container, so it needs no library but libc. And dlsym has moved between
 * libraries and versions, so that no one reference to it would load with every glibc.
 */
#ifndef DROVER_LOADER_H
#define DROVER_LOADER_H

#include <stdbool.h>
#include <stddef.h>

/* A sanitizer calls dlsym before it can check anything, and before its own versions of libc's functions work. */
#define EARLY __attribute__((no_sanitize("address", "thread", "undefined")))
#define EXPORTED __attribute__((visibility("default")))

typedef void *(*dlsym_t)(void *, const char *);

/* NULL in a program that has not loaded it. */
EARLY dlsym_t system_dlsym(void);
void *system_dlopen(const char *name, int flags);

EARLY bool starts_with(const char *text, const char *start);
EARLY bool same_text(const char *one, const char *other);

/* The path of a file in the limiter's own folder. */
void path_beside_limiter(const char *name, char *path, size_t size);

#endif
