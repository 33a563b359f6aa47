#include "loader.h"

#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

EARLY bool starts_with(const char *text, const char *start)
{
    while (*start && *text == *start)
        text++, start++;
    return !*start;
}

EARLY bool same_text(const char *one, const char *other) { return starts_with(one, other) && starts_with(other, one); }

EARLY static const void *table(const struct link_map *object, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) /* Where the section is read-only, the loader leaves its addresses relative. */
            return (const void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < object->l_addr ? object->l_addr : 0));
    return NULL;
}

EARLY static void *function_in(const struct link_map *object, const char *name)
{
    const uint32_t *header = table(object, DT_GNU_HASH);
    const ElfW(Sym) *symbols = table(object, DT_SYMTAB);
    const char *names = table(object, DT_STRTAB);
    if (!header || !symbols || !names)
        return NULL;
    uint32_t hash = 5381, bucket_count = header[0], first_symbol = header[1], filter_words = header[2];
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)(header + 4) + filter_words);
    const uint32_t *chain = buckets + bucket_count;
    for (uint32_t i = buckets[hash % bucket_count]; i >= first_symbol; i++) {
        if (symbols[i].st_shndx != SHN_UNDEF && same_text(names + symbols[i].st_name, name))
            return (void *)(object->l_addr + symbols[i].st_value);
        if (chain[i - first_symbol] & 1)
            break;
    }
    return NULL;
}

EARLY static bool is_glibc(const struct link_map *object)
{
    const char *names = table(object, DT_STRTAB);
    for (const ElfW(Dyn) *entry = object->l_ld; names && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_SONAME)
            return starts_with(names + entry->d_un.d_val, "libc.so.") ||
                   starts_with(names + entry->d_un.d_val, "libdl.so.");
    return false;
}

EARLY dlsym_t system_dlsym(void)
{
    static void *cached;
    void *found = __atomic_load_n(&cached, __ATOMIC_RELAXED);
    for (const struct link_map *object = _r_debug.r_map; !found && object; object = object->l_next)
        if (is_glibc(object) && (found = function_in(object, "dlsym")))
            __atomic_store_n(&cached, found, __ATOMIC_RELAXED);
    return (dlsym_t)found;
}

void *system_dlopen(const char *name, int flags)
{
    void *(*load)(const char *, int) = system_dlsym() ? system_dlsym()(NULL, "dlopen") : NULL;
    return load ? load(name, flags) : NULL;
}

void path_beside_limiter(const char *name, char *path, size_t size)
{
    const struct link_map *object = _r_debug.r_map;
    while (object && object->l_ld != _DYNAMIC)
        object = object->l_next;
    const char *own = object ? object->l_name : "", *slash = strrchr(own, '/');
    snprintf(path, size, "%.*s%s", slash ? (int)(slash + 1 - own) : 0, own, name);
}
