#include "saccade/detector.h"

#include "runtime/engine/engine.h"
#include "runtime/load/open.h"

namespace saccade {

Detector::Detector(const ModelOptions& options) : Detector(load::open_detector(options, {})) {}
Detector::Detector(std::unique_ptr<Engine> engine) : engine_(std::move(engine)) {}
Detector::Detector(Detector&&) noexcept = default;
Detector& Detector::operator=(Detector&&) noexcept = default;
Detector::~Detector() = default;

Detections Detector::detect(const Frame& frame) {
  if (engine_->in_flight() > 0) throw Error("detect was called while a batch is in flight: collect it first");
  submit({frame});
  return std::move(collect().front());
}

void Detector::submit(const std::vector<Frame>& frames) { engine_->submit(frames); }

std::vector<Detections> Detector::collect() { return engine_->collect(); }

void Detector::reshape(int width, int height, int batch) { engine_->reshape(width, height, batch); }

int Detector::batch() const { return engine_->batch(); }

const std::vector<std::string>& Detector::labels() const { return engine_->model().labels; }

}  // namespace saccade
