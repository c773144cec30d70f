#include "pipelines/service/application.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/log.h"
#include "base/unfinished_files.h"
#include "pipelines/http/sockets.h"
#include "pipelines/page/routes.h"
#include "pipelines/service/log_queue.h"

namespace saccade::service {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kLastLineTime{500};
/// A live camera drops a frame or two whenever the machine is busy for a moment.
constexpr int kTicksOfOverload = 5;

Descriptor lock_folder(const std::string& path) {
  Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder) throw Error(fmt::format("{}: {}", path, std::strerror(errno)));
  if (flock(folder.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw Error(path +
                ": another saccade keeps its state here; stop it, or give this one its own state_directory");
  remove_unfinished_files(path, [](const std::string&) { return true; });
  return folder;
}

bool same_server(const std::optional<config::HttpSettings>& a, const std::optional<config::HttpSettings>& b) {
  return a && b ? a->host == b->host && a->port == b->port && a->token == b->token &&
                      a->admin_token == b->admin_token
                : !a && !b;
}

}  // namespace

Application::Application(const std::string& state_directory, std::string version, Supervisor& supervisor)
    : supervisor_(supervisor),
      socket_path_(status_socket(state_directory)),
      lock_(lock_folder(state_directory)),
      analysis_(state_directory, ledger_,
                [this](const std::string& model, batching::Query query) {
                  return pipeline_.request(model, std::move(query));
                }),
      history_(state_directory, analysis_.counts(), ledger_),
      publisher_(state_directory, ledger_, history_),
      state_watch_(state_directory, ledger_.alarms(), publisher_),
      pipeline_(
          {[this](FrameResult&& result) { return take(std::move(result)); },
           [this](const std::string& camera, const Packet& packet) { analysis_.on_packet(camera, packet); },
           [this](const std::string& camera) { finish(camera); }}) {
  facts_.version = std::move(version);
}

Application::~Application() {
  changes_.set_open(false);
  unlink(socket_path_.c_str());
}

batching::Sequel Application::take(FrameResult&& result) {
  std::unique_lock lock(mutex_);
  const float score = scores_.at(result.camera);
  lock.unlock();
  return analysis_.analyse(std::move(result), score, [this](stages::Observation&& seen) {
    publisher_.publish(std::move(seen.frame), std::move(seen.tracked.ids), seen.events);
  });
}

void Application::apply(const std::shared_ptr<const Setup>& setup) {
  const std::shared_ptr<const Setup> old = setup_;
  const auto prepare = [&](const config::Config& config) {
    outputs::Publisher::Prepared outputs = publisher_.prepare(config.device, config.outputs);
    change_listeners(config);
    return outputs;
  };
  if (!old) {  // for the server's first requests
    changes_.set_document(setup->document);
    history_.configure(setup->config.history);
  }
  // What a mistake can make fail is done first. After that, only a want of threads or memory can.
  const outputs::Publisher::Prepared outputs = prepare(setup->config);
  try {
    switch_to(setup, outputs);
  } catch (const std::exception& error) {
    if (!old) throw;
    try {
      switch_to(old, prepare(old->config));
    } catch (const std::exception& second) {
      throw HalfApplied(
          fmt::format("the reload failed ({}), and so did going back ({})", error.what(), second.what()));
    }
    throw;
  }

  if (status_server_) return;
  try {
    status_server_ = std::make_unique<http::Server>(http::listen_on_unix(socket_path_),
                                                    http::Router("", {status_route()}));
  } catch (const Error& error) {
    log::warn("`saccade status` will not work: {}", error.what());
  }
}

/// It may start from wherever an earlier call failed.
void Application::switch_to(const std::shared_ptr<const Setup>& setup,
                            const outputs::Publisher::Prepared& outputs) {
  const config::Config& config = setup->config;
  const std::vector<std::string> closing = cameras_to_close(config);
  await_last_lines(closing);
  for (const std::string& camera : closing) {
    pipeline_.remove_camera(camera);
    const auto is_it = [&](const config::CameraConfig& next) { return next.source.name == camera; };
    if (std::any_of(config.cameras.begin(), config.cameras.end(), is_it))
      pause(camera);
    else
      finish(camera);
  }
  setup_ = setup;
  remember(*setup);
  changes_.set_document(setup->document);
  history_.configure(config.history);
  analysis_.configure(config);
  publisher_.adopt(outputs, has_only_files());
  share_views();

  for (const auto& [name, model] : setup->models) {
    if (detectors_[name] != model.detector) pipeline_.set_model(name, model.detector, model.score);
    detectors_[name] = model.detector;
  }
  for (const config::CameraConfig& camera : config.cameras) pipeline_.set_camera(camera.source, camera.scan);
  serving_.set_offer(setup->offer);
  for (const ModelStatus& model : pipeline_.models()) {
    if (setup->models.count(model.name) != 0) continue;
    pipeline_.remove_model(model.name);
    detectors_.erase(model.name);
  }
}

bool Application::has_only_files() const {
  const std::vector<config::CameraConfig>& cameras = setup_->config.cameras;
  return std::all_of(cameras.begin(), cameras.end(), [](const config::CameraConfig& camera) {
    return sources::kind_of(camera.source) == sources::SourceKind::files;
  });
}

std::vector<std::string> Application::cameras_to_close(const config::Config& next) const {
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
void Application::await_last_lines(const std::vector<std::string>& cameras) {
  const Clock::time_point deadline = Clock::now() + kLastLineTime;
  for (const std::string& camera : cameras) publisher_.expect_end(camera);
  for (const CameraStatus& camera : pipeline_.cameras()) {
    if (!camera.live || camera.state != CameraState::streaming) continue;
    if (std::find(cameras.begin(), cameras.end(), camera.name) == cameras.end()) continue;
    while (!publisher_.holds_last_line(camera.name) && Clock::now() < deadline)
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

void Application::remember(const Setup& setup) {
  const std::lock_guard lock(mutex_);
  facts_.device = setup.config.device;
  facts_.changes.clear();
  for (const auto& [camera, change] : setup.document->changes) facts_.changes[camera] = name_of(change.kind);
  facts_.model_facts.clear();
  for (const auto& [name, model] : setup.models)
    facts_.model_facts[name] = {model.config.options.model, model.backend, model.precision, model.gpu};
  scores_.clear();
  for (const config::CameraConfig& camera : setup.config.cameras)
    scores_[camera.source.name] = setup.models.at(camera.source.model).score;
}

void Application::listen(const std::optional<config::HttpSettings>& settings) {
  changes_.set_open(false);
  http_server_.reset();
  http_.reset();
  if (!settings) return;
  changes_.set_open(true);
  http_server_ =
      std::make_unique<http::Server>(http::listen_on_tcp(settings->host, settings->port),
                                     http::Router(settings->token, routes(*settings), settings->admin_token));
  http_ = settings;
  const bool six = settings->host.find(':') != std::string::npos;
  log::info("serving http://{}:{}/", six ? "[" + settings->host + "]" : settings->host, settings->port);
}

/// The old server closes first, since the new one may want its port.
void Application::change_http(const std::optional<config::HttpSettings>& next) {
  const std::optional<config::HttpSettings> old = http_;
  if (same_server(old, next)) return;
  try {
    listen(next);
  } catch (const Error&) {
    listen(old);
    throw;
  }
}

void Application::change_listeners(const config::Config& next) {
  const std::string old = serving_.endpoint();
  serving_.listen(next.serve ? next.serve->zmq : "");
  try {
    change_http(next.http);
  } catch (const Error&) {
    serving_.listen(old);
    throw;
  }
}

http::Route Application::status_route() const {
  return {"GET", "/status", http::Access::viewer, [this](const http::Request&) {
            return http::Response{200, "application/json", to_json(report())};
          }};
}

http::Routes Application::routes(const config::HttpSettings& settings) {
  const auto health = [this](const http::Request&) {
    return supervisor_.stalled() ? http::text_response(503, "stalled") : http::text_response(200, "ok");
  };
  const auto metrics = [this](const http::Request&) {
    return http::Response{200, "text/plain; version=0.0.4; charset=utf-8", to_metrics(report())};
  };
  http::Routes routes = page::page_routes(analysis_, history_, !settings.admin_token.empty());
  for (http::Route& route : change_routes(changes_)) routes.push_back(std::move(route));
  for (http::Route& route : serving_.routes()) routes.push_back(std::move(route));
  routes.push_back({"GET", "/healthz", http::Access::anyone, health});
  routes.push_back({"GET", "/metrics", http::Access::viewer, metrics});
  routes.push_back(status_route());
  return routes;
}

void Application::count_reload(const std::string& error) {
  const std::lock_guard lock(mutex_);
  ++(error.empty() ? facts_.reloads.done : facts_.reloads.failed);
  facts_.reloads.error = error;
}

void Application::tick() {
  publisher_.publish(analysis_.tick());
  share_views();
  watch_drops();
  history_.tick();
  ledger_.alarms().settle();
}

/// The status keeps a copy, so that it never waits for a camera's stages.
void Application::share_views() {
  std::map<std::string, stages::CameraView> by_name;
  const std::vector<stages::CameraView> views = analysis_.views();
  publisher_.tick(views);
  for (const stages::CameraView& view : views) by_name[view.name] = view;
  const std::lock_guard lock(mutex_);
  facts_.views.swap(by_name);
}

void Application::watch_drops() {
  std::map<std::string, std::int64_t> drops;
  std::string dropping;
  for (const CameraStatus& camera : pipeline_.cameras()) {
    drops[camera.name] = camera.drops;
    if (camera.drops > drops_[camera.name]) dropping = camera.name;
  }
  drops_.swap(drops);
  ticks_with_drops_ = dropping.empty() ? 0 : std::min(ticks_with_drops_ + 1, kTicksOfOverload);
  if (ticks_with_drops_ == kTicksOfOverload)
    ledger_.alarms().pulse(health::Alarm::overloaded, "camera " + dropping + " keeps losing frames");
}

ServiceReport Application::report() const {
  std::unique_lock lock(mutex_);
  ServiceReport report = facts_;
  lock.unlock();
  report.uptime_s = std::chrono::duration<double>(Clock::now() - started_).count();
  report.stalled = supervisor_.stalled();
  report.log_lines_dropped = log_queue().dropped();
  report.cameras = pipeline_.cameras();
  report.models = pipeline_.models();
  report.counts = analysis_.counts().tallies();
  report.outputs = publisher_.status();
  report.accounts = ledger_.accounts();
  report.alarms = ledger_.alarms().all();
  return report;
}

bool Application::close() {
  const std::vector<std::string> cameras = cameras_to_close({});
  await_last_lines(cameras);
  pipeline_.drain();
  for (const std::string& camera : cameras) pause(camera);
  share_views();
  changes_.set_open(false);
  http_server_.reset();
  serving_.listen("");
  publisher_.await_delivery();
  supervisor_.expect_exit();
  if (!publisher_.close()) supervisor_.fail();
  history_.close();
  if (!analysis_.close()) supervisor_.fail();
  std::map<health::Loss, std::int64_t> losses = ledger_.losses();
  losses.erase(health::Loss::rejected);  // That is the receiver's choice, and there is a copy.
  return losses.empty();
}

}  // namespace saccade::service
