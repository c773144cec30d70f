#include "pipelines/service/service.h"

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <sstream>
#include <system_error>
#include <thread>

#include "pipelines/config/parse.h"
#include "pipelines/core/stop.h"
#include "pipelines/http/sockets.h"
#include "pipelines/service/application.h"
#include "pipelines/service/disk_probe.h"
#include "pipelines/service/fatal.h"
#include "pipelines/service/heap.h"
#include "pipelines/service/service_log.h"

namespace saccade::service {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr milliseconds kTurn{50};
constexpr std::chrono::seconds kTickInterval{1};

std::atomic<bool> reload_requested{false};

void catch_signals() {
  catch_stop_signals();
  struct sigaction action {};
  action.sa_handler = [](int) { reload_requested = true; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGHUP, &action, nullptr);
  for (const int number : {SIGPIPE, SIGXFSZ}) std::signal(number, SIG_IGN);  // the failed write says it
}

/// 2 where a file was at fault, and 1 for any other failure.
int exit_status_of(const std::vector<CameraStatus>& cameras) {
  int status = 0;
  for (const CameraStatus& camera : cameras)
    status = std::max(status, camera.bad_input ? 2 : camera.state == CameraState::failed ? 1 : 0);
  return status;
}

/// A service runs on while its file holds a mistake, and that is when its status is wanted.
std::string likely_state_directory(const std::string& config_path) try {
  return config::state_directory_of(config_path);
} catch (const InputError& error) {
  if (access(config_path.c_str(), R_OK) != 0) throw;
  log::warn("{}; trying the default state directory", error.what());
  return config::default_state_directory(config_path);
}

class Service {
 public:
  Service(std::string config_path, std::string version)
      : config_path_(std::move(config_path)), version_(std::move(version)) {}

  int run() {
    if (!start()) return 0;
    try {
      while (!stop_requested() && turn()) {
      }
    } catch (const std::exception&) {
      supervisor_.fail();
      stop();
      throw;
    }
    const bool whole = stop();
    return stop_requested() ? 0 : std::max(exit_status_of(application_->pipeline().cameras()), whole ? 0 : 1);
  }

 private:
  /// Models can take minutes to load, so that happens beside the main loop.
  void begin_loading() {
    loading_ = std::async(
        std::launch::async, [path = config_path_, running = application_ ? application_->setup() : nullptr] {
          auto setup = std::make_shared<const Setup>(load_setup(path, Purpose::run, running.get()));
          if (running) check_disks(running->config, setup->config);
          return setup;
        });
  }

  bool has_loaded(milliseconds timeout) const {
    return loading_.wait_for(timeout) == std::future_status::ready;
  }

  /// False where it was told to stop meanwhile.
  bool start() {
    notify_status("loading");
    for (begin_loading(); !has_loaded(kTurn);) supervisor_.report({});
    if (stop_requested()) return false;
    const std::shared_ptr<const Setup> setup = loading_.get();
    application_.emplace(setup->config.state_directory, version_, supervisor_);
    application_->apply(setup);
    log::info("running {}", summary());
    notify_ready();
    return true;
  }

  /// False when every camera is a file that has ended, and nothing is served.
  bool turn() {
    bool ended = application_->pipeline().wait(loading_.valid() ? milliseconds(0) : kTurn);
    // A camera that came over HTTP must not take away the means to remove it.
    const bool changed = !application_->setup()->document->changes.empty() && !application_->has_only_files();
    if (ended && (changed || application_->setup()->config.serve)) {
      ended = false;
      std::this_thread::sleep_for(kTurn);
    }
    supervisor_.report(application_->pipeline().stalled_for());
    if (Clock::now() >= next_tick_) tick();
    if (loading_.valid()) {
      if (!has_loaded(kTurn) || stop_requested()) return true;
      if (change_)
        finish_change();
      else
        finish_reload();
      return true;
    }
    if (!reload_requested && begin_change()) return true;
    if (!reload_requested.exchange(false)) return !ended;
    log_.flush();
    notify_reloading();
    begin_loading();
    return true;
  }

  void tick() {
    next_tick_ = Clock::now() + kTickInterval;
    application_->tick();
    log_.tick();
    const ServiceReport report = application_->report();
    std::int64_t reconnects = 0;
    for (const CameraStatus& camera : report.cameras) reconnects += camera.reconnects;
    if (std::exchange(reconnects_, reconnects) != reconnects) return_free_memory();
    const std::string line = to_line(report);
    if (std::exchange(status_line_, line) != line) notify_status(line);
  }

  void finish_reload() {
    try {
      application_->apply(loading_.get());
      log::info("reloaded: running {}", summary());
      application_->count_reload("");
    } catch (const Application::HalfApplied&) {
      throw;
    } catch (const std::exception& error) {
      std::istringstream lines(error.what());
      for (std::string line; std::getline(lines, line);) log::error("{}", line);
      log::error("the reload failed, and the old configuration is still running");
      application_->count_reload(error.what());
    }
    return_free_memory();
    tick();
    notify_ready();
  }

  /// It is made to the file as it was last read, so an edit that nobody has asked to reload stays out of it.
  bool begin_change() {
    change_ = application_->changes().take();
    if (!change_) return false;
    loading_ = std::async(
        std::launch::async, [path = config_path_, running = application_->setup(), edit = change_->edit] {
          return std::make_shared<const Setup>(change_setup(path, *running, edit(*running->document)));
        });
    return true;
  }

  void finish_change() {
    const std::shared_ptr<ChangeQueue::Change> change = std::exchange(change_, nullptr);
    const std::shared_ptr<const Setup> old = application_->setup();
    std::shared_ptr<const Setup> saved;
    std::exception_ptr failure;
    try {
      saved = loading_.get();
      application_->apply(saved);
      log::info("over HTTP, {}: running {}", printable(change->summary), summary());
    } catch (const Application::HalfApplied&) {
      config::write_changes(old->config.state_directory, old->document->changes);
      throw;
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    if (failure && saved) config::write_changes(old->config.state_directory, old->document->changes);
    return_free_memory();
    application_->changes().finish(*change, std::move(failure));
  }

  bool stop() {
    notify_stopping();
    return application_->close();
  }

  std::string summary() const {
    const config::Config& config = application_->setup()->config;
    const auto some = [](std::size_t count, const char* noun) {
      return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
    };
    return some(config.cameras.size(), "camera") + " on " + some(config.models.size(), "model");
  }

  const std::string config_path_, version_;
  ServiceLog log_;
  Supervisor supervisor_;
  std::future<std::shared_ptr<const Setup>>
      loading_;  ///< Outlasts `application_`, since destroying it waits.
  std::optional<Application> application_;
  std::shared_ptr<ChangeQueue::Change> change_;  ///< What `loading_` is for, unless that is the file.
  Clock::time_point next_tick_;
  std::int64_t reconnects_ = 0;
  std::string status_line_;
};

}  // namespace

int run_service(const std::string& config_path, const std::string& version) {
  limit_arenas();
  catch_signals();
  exit_on_fatal_errors();
  check_address_space();
  try {
    return Service(config_path, version).run();
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::resource_unavailable_try_again) throw;
    throw Error("cannot start a thread: the machine's limit on memory or processes is too low");
  }
}

std::string ask_status(const std::string& config_path) {
  std::error_code ignored;
  const bool system = config_path.empty() || std::filesystem::equivalent(config_path, kSystemConfig, ignored);
  std::vector<std::string> folders;
  if (!config_path.empty() || access(kSystemConfig, R_OK) == 0)
    folders.push_back(likely_state_directory(system ? kSystemConfig : config_path));
  else if (const char* given = std::getenv("STATE_DIRECTORY"))
    folders.emplace_back(given);
  if (system) folders.emplace_back(kSystemState);  // the unit's $STATE_DIRECTORY, which a shell lacks

  for (const std::string& folder : folders)
    if (std::optional<std::string> status = http::get_over_unix(status_socket(folder), "/status"))
      return *status;
  throw Error(fmt::format("saccade is not running: nothing answers at {}{}", status_socket(folders.back()),
                          config_path.empty() ? ". For one started by hand, name its configuration" : ""));
}

}  // namespace saccade::service
