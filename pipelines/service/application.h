// What is running: the pipeline, its analysis, the outputs and the HTTP servers.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "pipelines/analysis/analysis.h"
#include "pipelines/batching/pipeline.h"
#include "pipelines/history/history.h"
#include "pipelines/http/server.h"
#include "pipelines/outputs/publisher.h"
#include "pipelines/serve/server.h"
#include "pipelines/service/change_queue.h"
#include "pipelines/service/setup.h"
#include "pipelines/service/state_watch.h"
#include "pipelines/service/status_document.h"
#include "pipelines/service/systemd.h"

namespace saccade::service {

inline std::string status_socket(const std::string& state_directory) {
  return state_directory + "/status.sock";
}

/// Used from the main thread.
class Application {
 public:
  /// A reload failed, and so did going back. Only a new process is sure to run one whole configuration.
  struct HalfApplied : Error {
    using Error::Error;
  };

  /// Takes the state directory for itself. Nothing runs until `apply`.
  Application(const std::string& state_directory, std::string version, Supervisor& supervisor);
  ~Application();

  /// Changes only what differs from the running setup. Any exception but HalfApplied leaves the old one
  /// running.
  void apply(const std::shared_ptr<const Setup>& setup);
  const std::shared_ptr<const Setup>& setup() const { return setup_; }

  bool has_only_files() const;
  ChangeQueue& changes() { return changes_; }

  /// `error` is empty for a reload that took effect.
  void count_reload(const std::string& error);

  /// About once a second.
  void tick();

  /// Delivers what is in flight and closes everything. Returns false if anything was lost in the whole run.
  bool close();

  const batching::Pipeline& pipeline() const { return pipeline_; }
  /// From any thread.
  ServiceReport report() const;

 private:
  void switch_to(const std::shared_ptr<const Setup>& setup, const outputs::Publisher::Prepared& outputs);
  batching::Sequel take(FrameResult&& result);
  void finish(const std::string& camera) { publisher_.finish(camera, analysis_.finish(camera)); }
  void pause(const std::string& camera) { publisher_.finish(camera, analysis_.pause(camera)); }
  void await_last_lines(const std::vector<std::string>& cameras);
  std::vector<std::string> cameras_to_close(const config::Config& next) const;
  void listen(const std::optional<config::HttpSettings>& settings);
  void change_http(const std::optional<config::HttpSettings>& next);
  void change_listeners(const config::Config& next);
  void remember(const Setup& setup);
  void share_views();
  void watch_drops();
  http::Route status_route() const;
  http::Routes routes(const config::HttpSettings& settings);

  Supervisor& supervisor_;
  const std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  const std::string socket_path_;
  const Descriptor lock_;
  std::shared_ptr<const Setup> setup_;
  std::optional<config::HttpSettings> http_;                      ///< What `http_server_` was made from.
  std::map<std::string, std::shared_ptr<const void>> detectors_;  ///< That the pipeline has, by model.
  std::map<std::string, std::int64_t> drops_;                     ///< By camera, at the last tick.
  int ticks_with_drops_ = 0;                                      ///< In a row.

  mutable std::mutex mutex_;  ///< For these two, which other threads read.
  ServiceReport facts_;
  std::map<std::string, float> scores_;  ///< By camera.

  health::Ledger ledger_;
  analysis::Analysis analysis_;
  history::History history_;
  outputs::Publisher publisher_;
  StateWatch state_watch_;
  batching::Pipeline pipeline_;
  serve::Server serving_{pipeline_, ledger_};
  ChangeQueue changes_;
  std::unique_ptr<http::Server> status_server_, http_server_;
};

}  // namespace saccade::service
