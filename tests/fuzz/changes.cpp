// Changes to cameras over HTTP, and the file that holds them.
#include <atomic>
#include <nlohmann/json.hpp>
#include <thread>

#include "pipelines/config/camera_keys.h"
#include "pipelines/config/parse.h"
#include "pipelines/config/reader/document.h"
#include "pipelines/service/change_queue.h"
#include "tests/fuzz/requests.h"
#include "tests/fuzz/scratch.h"
#include "tests/fuzz/service.h"

namespace saccade::fuzz {
namespace {

constexpr const char* kSecret = "hunter2";
constexpr const char* kSite = R"(
models: {m: {path: m.onnx}}
cameras:
  gate: {uri: "rtsp://gate.example/a", username: me, password: hunter2, fps: 5,
         zones: {z: {polygon: [[0, 0], [1, 0], [1, 1]]}}, lines: {l: {from: [0, 0], to: [1, 1]}}}
  yard: {uri: "rtsp://me:hunter2@yard.example/a"}
  test: {gstreamer: videotestsrc}
)";

const YamlNode& site() {
  static const YamlNode kTree = parse_yaml(kSite);
  return kTree;
}

/// As the service checks it, short of loading its models.
config::Config checked(const config::Document& document) {
  Problems problems(scratch() + "/site.yaml");
  YamlNode merged = document.merged();
  config::check_keys(merged, problems);
  config::Config config = config::parse_config(merged, problems);
  problems.throw_if_any();
  return config;
}

void check_sources(const config::Config& config, bool secret_is_known) {
  for (const config::CameraConfig& camera : config.cameras) {
    const sources::CameraSettings& source = camera.source;
    expect(source.gstreamer.empty() || source.gstreamer == "videotestsrc", "no request gives a pipeline");
    expect(source.uri.empty() || sources::kind_of(source) != sources::SourceKind::files,
           "no request names a file");
    expect(secret_is_known || source.password != kSecret ||
               (source.uri == "rtsp://gate.example/a" && source.record_uri.empty()),
           "a password goes to no new address");
  }
}

/// Stands for the service's main thread.
class Applier {
 public:
  Applier(service::ChangeQueue& queue, bool secret_is_known)
      : queue_(queue), secret_is_known_(secret_is_known), thread_([this] { run(); }) {}
  ~Applier() {
    stopping_ = true;
    thread_.join();
  }

 private:
  void run() {
    for (; !stopping_; std::this_thread::yield())
      if (const auto change = queue_.take()) queue_.finish(*change, failure_of(*change));
  }

  std::exception_ptr failure_of(const service::ChangeQueue::Change& change) try {
    const config::Document next{site(), change.edit(*queue_.document())};
    check_sources(checked(next), secret_is_known_);
    config::write_changes(scratch(), next.changes);
    queue_.set_document(std::make_shared<config::Document>(next));
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }

  service::ChangeQueue& queue_;
  const bool secret_is_known_;
  std::atomic<bool> stopping_{false};
  std::thread thread_;
};

void requested_changes(std::string_view bytes) {
  const bool secret_is_known = bytes.find(kSecret) != std::string_view::npos;
  config::write_changes(scratch(), {});
  service::ChangeQueue queue;
  queue.set_document(std::make_shared<config::Document>(config::Document{site()}));
  queue.set_open(true);
  const http::Routes routes = service::change_routes(queue);
  const Applier applier(queue, secret_is_known);
  for (const std::string& text : parts_of(bytes)) {
    const http::Response response = answer(routes, request_of(text));
    expect(response.status < 500, "a request is met or refused");
    expect(secret_is_known || response.body.find(kSecret) == std::string::npos, "no password is shown");
    expect(response.content_type != "application/json" || nlohmann::json::accept(response.body),
           "an answer is JSON");
  }
  const config::Changes stored = config::read_changes(scratch());
  expect(config::to_yaml(stored) == config::to_yaml(queue.document()->changes),
         "the next start has the same changes");
}

void stored_changes(std::string_view bytes) {
  save("changes.json", bytes);
  try {
    const config::Document document{site(), config::read_changes(scratch())};
    config::to_yaml(document.changes);
    for (const auto& change : document.changes) config::show_camera(document, change.first);
    checked(document);
  } catch (const InputError& error) {
    expect(std::string_view(error.what()).find(scratch()) != std::string_view::npos,
           "a refusal names a file");
  }
}

}  // namespace

void changes(std::string_view bytes) {
  if (bytes.substr(0, 1) == "{")
    stored_changes(bytes);
  else
    requested_changes(bytes);
}

}  // namespace saccade::fuzz
