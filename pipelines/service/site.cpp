#include "pipelines/service/site.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/log.h"
#include "pipelines/http/sockets.h"

namespace saccade::service {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kLastLineTime{500};

Descriptor lock_folder(const std::string& path) {
  Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder) throw Error(fmt::format("{}: {}", path, std::strerror(errno)));
  if (flock(folder.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw Error(path +
                ": another saccade keeps its state here; stop it, or give this one its own state_directory");
  return folder;
}

bool same_server(const std::optional<config::HttpSettings>& a, const std::optional<config::HttpSettings>& b) {
  return a && b ? a->host == b->host && a->port == b->port && a->token == b->token : !a && !b;
}

}  // namespace

Site::Site(const std::string& state_directory, std::string version, const Supervisor& supervisor)
    : supervisor_(supervisor),
      socket_path_(status_socket(state_directory)),
      lock_(lock_folder(state_directory)),
      publisher_(state_directory, alarms_),
      analysis_(analysis::make_analysis()),
      pipeline_(
          {[this](FrameResult&& result) { take(std::move(result)); },
           [this](const std::string& camera, const Packet& packet) { analysis_->on_packet(camera, packet); },
           [this](const std::string& camera) { finish(camera); }}) {
  facts_.version = std::move(version);
}

Site::~Site() { unlink(socket_path_.c_str()); }

void Site::take(FrameResult&& result) {
  std::unique_lock<std::mutex> lock(mutex_);
  const float score = scores_.at(result.camera);
  lock.unlock();
  analysis::Findings findings = analysis_->analyse(result, score);
  publisher_.publish(std::move(result), std::move(findings.track_ids), findings.events);
}

void Site::apply(std::shared_ptr<const Setup> setup) {
  const config::Config& config = setup->config;
  outputs::Publisher::Outputs outputs = publisher_.prepare(config);
  if (setup_) change_http(config.http);

  const std::vector<std::string> closing = cameras_to_close(config);
  await_last_lines(closing);
  for (const std::string& camera : closing) {
    pipeline_.remove_camera(camera);
    finish(camera);
  }
  const std::shared_ptr<const Setup> old = std::exchange(setup_, setup);
  remember(*setup);
  try {
    analysis_->configure(config);
  } catch (const Error& error) {
    if (!old) throw;
    log::error("zones, lines and clips may not be as configured: {}", error.what());  // too late to go back
  }
  if (!old) listen(config.http);
  publisher_.adopt(config, std::move(outputs));

  for (const auto& [name, model] : setup->models)
    if (!old || old->models.count(name) == 0 || old->models.at(name).detector != model.detector)
      pipeline_.set_model(name, model.detector);
  for (const config::CameraConfig& camera : config.cameras) pipeline_.set_camera(camera.source);
  for (const ModelStatus& model : pipeline_.models())
    if (setup->models.count(model.name) == 0) pipeline_.remove_model(model.name);

  if (status_server_) return;
  try {
    status_server_ = std::make_unique<http::Server>(http::listen_on_unix(socket_path_),
                                                    http::Router("", {status_route()}));
  } catch (const Error& error) {
    log::warn("`saccade status` will not work: {}", error.what());
  }
}

std::vector<std::string> Site::cameras_to_close(const config::Config& next) const {
  std::vector<std::string> names;
  if (!setup_) return names;
  for (const config::CameraConfig& camera : setup_->config.cameras)
    if (std::none_of(next.cameras.begin(), next.cameras.end(), [&](const config::CameraConfig& other) {
          return sources::changes_in_place(camera.source, other.source);
        }))
      names.push_back(camera.source.name);
  return names;
}

/// Gives each live camera a moment to deliver a frame that its closing events can go out with.
void Site::await_last_lines(const std::vector<std::string>& cameras) {
  const Clock::time_point deadline = Clock::now() + kLastLineTime;
  for (const std::string& camera : cameras) publisher_.expect_end(camera);
  for (const CameraStatus& camera : pipeline_.cameras()) {
    if (!camera.live || camera.state != CameraState::streaming) continue;
    if (std::find(cameras.begin(), cameras.end(), camera.name) == cameras.end()) continue;
    while (!publisher_.holds_last_line(camera.name) && Clock::now() < deadline)
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

void Site::remember(const Setup& setup) {
  const std::lock_guard<std::mutex> lock(mutex_);
  facts_.device = setup.config.device;
  facts_.model_facts.clear();
  for (const auto& [name, model] : setup.models)
    facts_.model_facts[name] = {model.config.options.model, model.backend, model.precision, model.gpu};
  scores_.clear();
  for (const config::CameraConfig& camera : setup.config.cameras)
    scores_[camera.source.name] = setup.models.at(camera.source.model).score;
}

void Site::listen(const std::optional<config::HttpSettings>& settings) {
  http_server_.reset();
  if (!settings) return;
  http_server_ = std::make_unique<http::Server>(http::listen_on_tcp(settings->host, settings->port),
                                                http::Router(settings->token, routes()));
  const bool six = settings->host.find(':') != std::string::npos;
  log::info("serving http://{}:{}/", six ? "[" + settings->host + "]" : settings->host, settings->port);
}

/// The old server closes first, since the new one may want its port.
void Site::change_http(const std::optional<config::HttpSettings>& next) {
  if (same_server(setup_->config.http, next)) return;
  try {
    listen(next);
  } catch (const Error&) {
    listen(setup_->config.http);
    throw;
  }
}

http::Route Site::status_route() const {
  return {"GET", "/status", http::Access::viewer, [this](const http::Request&) {
            return http::Response{200, "application/json", to_json(report())};
          }};
}

http::Routes Site::routes() const {
  const auto health = [this](const http::Request&) {
    return supervisor_.stalled() ? http::text_response(503, "stalled") : http::text_response(200, "ok");
  };
  const auto metrics = [this](const http::Request&) {
    return http::Response{200, "text/plain; version=0.0.4; charset=utf-8", to_metrics(report())};
  };
  http::Routes routes = analysis_->routes();
  routes.push_back({"GET", "/healthz", http::Access::anyone, health});
  routes.push_back({"GET", "/metrics", http::Access::viewer, metrics});
  routes.push_back(status_route());
  return routes;
}

void Site::count_reload(const std::string& error) {
  const std::lock_guard<std::mutex> lock(mutex_);
  ++(error.empty() ? facts_.reloads.done : facts_.reloads.failed);
  facts_.reloads.error = error;
}

void Site::tick() {
  publisher_.publish(analysis_->tick());
  publisher_.tick();
  const config::Config& config = setup_->config;
  alarms_.check_room("the counts", config.state_directory);
  alarms_.check_room("the clips", config.clips ? config.clips->directory : "");
  alarms_.settle();
}

ServiceReport Site::report() const {
  std::unique_lock<std::mutex> lock(mutex_);
  ServiceReport report = facts_;
  lock.unlock();
  report.uptime_s = std::chrono::duration<double>(Clock::now() - started_).count();
  report.stalled = supervisor_.stalled();
  report.cameras = pipeline_.cameras();
  report.models = pipeline_.models();
  report.outputs = publisher_.status();
  report.alarms = alarms_.all();
  return report;
}

bool Site::close() {
  const std::vector<std::string> cameras = cameras_to_close({});
  await_last_lines(cameras);
  pipeline_.drain();
  for (const std::string& camera : cameras) finish(camera);
  http_server_.reset();
  analysis_.reset();
  return publisher_.close();
}

}  // namespace saccade::service
