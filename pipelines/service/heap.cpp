#include "pipelines/service/heap.h"

#include <malloc.h>

#include <cstdlib>

namespace saccade::service {

void limit_arenas() {
#ifdef __GLIBC__
  if (std::getenv("MALLOC_ARENA_MAX") == nullptr) mallopt(M_ARENA_MAX, 2);
#endif
}

void return_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace saccade::service
