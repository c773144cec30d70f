// saccade_detector.
#include "runtime/api/c/handles.h"
#include "runtime/load/open.h"

namespace saccade::c_api {
namespace {

engine::Engine engine_for(const ModelOptions& options) {
  engine::Options how;
  how.trim_padding = true;  // It touches only frames that are `from_stream`, as those of Python's loop are.
  return load::open_engine(load::load_to_run(options, {}), {}, how);
}

void submit_frames(DetectorObject& detector, const saccade_frame* const* frames, std::size_t count) {
  if (count < 1 || count > static_cast<std::size_t>(detector.engine.batch()))
    throw InputError(fmt::format("a batch of {} frames was submitted, and this detector takes from 1 to {}",
                                 count, detector.engine.batch()));
  std::vector<engine::Input> inputs;
  std::vector<engine::Size> sizes;
  for (std::size_t i = 0; i < count; ++i) {
    const hal::Region& whole = inputs.emplace_back(object_of<FrameObject>(frames[i])->input).slot.region;
    sizes.push_back({whole.width, whole.height});
  }
  detector.engine.submit(inputs);
  detector.in_flight.push_back(std::move(sizes));
}

/// Makes a handle for every frame, or throws and makes none.
void collect_results(DetectorObject& detector, saccade_result** results) {
  const std::vector<engine::Size> sizes = std::move(detector.in_flight.front());
  detector.in_flight.pop_front();
  std::vector<std::shared_ptr<ResultObject>> objects;
  for (engine::Result& result : detector.engine.collect()) {
    auto object = std::make_shared<ResultObject>();
    object->size = sizes[objects.size()];
    object->instances = engine::instances_of(std::move(result));
    object->labels = detector.labels;
    objects.push_back(std::move(object));
  }
  for (auto& object : objects) *results++ = static_cast<saccade_result*>(add_handle(std::move(object)));
}

}  // namespace

DetectorObject::DetectorObject(const ModelOptions& options)
    : engine(engine_for(options)), labels(std::make_shared<std::vector<std::string>>(engine.model().labels)) {
  for (const std::string& label : *labels) label_texts.push_back(label.c_str());
}

extern "C" {

saccade_status saccade_detector_open(const char* model, const char* const* options,
                                     saccade_detector** detector) {
  return guarded([&] {
    give_handle(detector, "detector",
                [&] { return std::make_shared<DetectorObject>(model_options_of(model, options)); });
  });
}

saccade_status saccade_detector_labels(const saccade_detector* detector, const char* const** labels,
                                       size_t* count) {
  return guarded([&] {
    const auto object = object_of<DetectorObject>(detector);
    required(labels, "labels") = object->label_texts.data();
    required(count, "count") = object->label_texts.size();
  });
}

saccade_status saccade_detector_batch(const saccade_detector* detector, size_t* batch) {
  return guarded([&] { required(batch, "batch") = object_of<DetectorObject>(detector)->engine.batch(); });
}

saccade_status saccade_detect(saccade_detector* detector, const saccade_frame* frame,
                              saccade_result** result) {
  return guarded([&] {
    required(result, "result") = nullptr;
    const auto object = object_of<DetectorObject>(detector);
    const std::lock_guard<std::mutex> lock(object->mutex);
    if (!object->in_flight.empty()) throw Error("a batch is in flight: collect it first");
    submit_frames(*object, &frame, 1);
    collect_results(*object, result);
  });
}

saccade_status saccade_submit(saccade_detector* detector, saccade_frame* const* frames, size_t count) {
  return guarded([&] {
    const auto object = object_of<DetectorObject>(detector);
    const std::lock_guard<std::mutex> lock(object->mutex);
    submit_frames(*object, &required(frames, "frames"), count);
  });
}

saccade_status saccade_collect(saccade_detector* detector, saccade_result** results, size_t count) {
  return guarded([&] {
    const auto object = object_of<DetectorObject>(detector);
    const std::lock_guard<std::mutex> lock(object->mutex);
    if (object->in_flight.empty()) throw Error("there is nothing to collect: submit a batch first");
    if (count != object->in_flight.front().size())
      throw InputError(fmt::format("the count is {}, and the oldest batch in flight has {} frames", count,
                                   object->in_flight.front().size()));
    std::fill_n(&required(results, "results"), count, nullptr);
    collect_results(*object, results);
  });
}

}  // extern "C"
}  // namespace saccade::c_api
