#include "saccade/network.h"

#include "runtime/engine/samples.h"
#include "runtime/load/load.h"
#include "runtime/load/open.h"

namespace saccade {

Network::Network(const ModelOptions& options, const std::vector<std::string>& tensors) {
  formats::LoadOptions how;
  how.for_detection = false;
  how.keep = tensors;
  engine_ = std::make_unique<engine::Engine>(
      load::open_engine(load::load_model(options, how), {}, {engine::Task::infer}));
}

Network::Network(Network&&) noexcept = default;
Network& Network::operator=(Network&&) noexcept = default;
Network::~Network() = default;

std::vector<FloatTensor> Network::run(const std::vector<FloatTensor>& inputs) {
  return engine::join_samples(engine_->infer(inputs), engine_->model());
}

}  // namespace saccade
