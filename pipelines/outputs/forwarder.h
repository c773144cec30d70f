// Store and forward: messages go into an outbox, and another thread takes them from there to a receiver.
#pragma once

#include <cstdint>
#include <memory>

#include "pipelines/outputs/connection.h"

namespace saccade::outputs {

/// `limit` is the outbox's, in bytes.
std::unique_ptr<Sink> make_forwarder(const SinkContext& context, std::int64_t limit,
                                     std::unique_ptr<Receiver> receiver);

}  // namespace saccade::outputs
