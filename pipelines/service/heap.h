// Keeps the heap of a service that runs for months near the size of what is in use.
#pragma once

namespace saccade::service {

/// Has all threads share two of glibc's arenas, unless $MALLOC_ARENA_MAX gives another number. The default is
/// eight for each core, and as reconnects and reloads replace threads, each arena grows to hold the largest
/// burst that any thread had in it. Call it before threads start.
void limit_arenas();

/// Or the memory of a model that was replaced, or of a decoder that was closed, stays with the process.
void return_free_memory();

}  // namespace saccade::service
