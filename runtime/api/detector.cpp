#include "saccade/detector.h"

#include "runtime/engine/masks.h"
#include "runtime/load/open.h"

namespace saccade {

std::vector<std::uint8_t> InstanceMask::pixels() const { return engine::pixels_of(*this); }

Detector::Detector(const ModelOptions& options)
    : engine_(std::make_unique<engine::Engine>(load::open_engine(load::load_to_run(options, {})))) {}
Detector::Detector(Detector&&) noexcept = default;
Detector& Detector::operator=(Detector&&) noexcept = default;
Detector::~Detector() = default;

Detections Detector::detect(const Frame& frame) { return engine::detections_of(engine_->run(frame)); }

Instances Detector::detect_instances(const Frame& frame) { return engine::instances_of(engine_->run(frame)); }

void Detector::submit(const std::vector<Frame>& frames) { engine_->submit(engine::inputs_of(frames)); }

std::vector<Detections> Detector::collect() {
  std::vector<Detections> found;
  for (engine::Result& result : engine_->collect()) found.push_back(engine::detections_of(std::move(result)));
  return found;
}

std::vector<Instances> Detector::collect_instances() {
  std::vector<Instances> found;
  for (engine::Result& result : engine_->collect()) found.push_back(engine::instances_of(std::move(result)));
  return found;
}

void Detector::reshape(int width, int height, int batch) { engine_->reshape({width, height}, batch); }

int Detector::batch() const { return engine_->batch(); }

const std::vector<std::string>& Detector::labels() const { return engine_->model().labels; }

}  // namespace saccade
