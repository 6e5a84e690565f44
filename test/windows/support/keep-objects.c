// Wine 8's server uses a small object after freeing it when a pipe is closed during a read, and crashes in about one run
// in four. Preloaded into that server, this leaves small blocks unfreed.
#include <malloc.h>

void __libc_free(void *block);

void free(void *block) {
  if (malloc_usable_size(block) > 512) __libc_free(block);
}
